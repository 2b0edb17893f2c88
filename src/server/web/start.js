// Not a module: browsers name the page's origin when they fetch one, and the server may refuse that origin.
import("./main.js").catch(async (error) => {
  const line = document.getElementById("fatal");
  line.textContent = `The page could not start: ${error.message}`;
  line.hidden = false;
  // A POST names the origin too, and its answer can be read.
  const response = await fetch("health", { method: "POST" });
  if (response.status === 403) line.textContent = `The server says: ${(await response.json()).error.message}`;
});
