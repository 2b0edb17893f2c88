"""The page as a visitor uses it, and what the tests' models say."""

from playwright.sync_api import Locator, Page, expect

CHAT = "**/v1/chat/completions"
LAN_NAME = "puna.test"  # the browser takes it for 127.0.0.1, but not for a secure place

CODE = 'def greet(name):\n    return f"<b>{name}</b> & all"'
WRITER = [
    "<think>",
    "\nThey want a *greeting*, so a short function will do.\n",
    "</think>",
    "\n\n## A greeting\n\nThis one is **short",
    "**, and uses `return`:\n\n```python\n",
    CODE[:20],
    CODE[20:] + "\n```\n\n",
    "3. Call it\n4. Read [the manual](https://example.invalid/manual)\n\n",
    "| Name | Letters |\n|---|--:|\n| Ada | 3 |\n| Grace | 5 |\n\n> Ünïcödé stays whole.",
]
MARKUP = [
    "<script>window.ran = 1</script>",
    '<img src="x" onerror="window.ran = 2">',
    'Inline <code><b onmouseover="window.ran = 3">bold</b></code> <style>body{display:none}</style>',
    '<iframe src="frame"></iframe><!-- comment --><svg onload="window.ran = 4">',
    "[Answer]: 42",
]
LINKS = (
    "[script](javascript:window.ran=5) [data](data:text/html,x) [near](/models) [bare](//example.invalid) "
    "[mail](mailto:ada@example.invalid) ![picture](https://example.invalid/secret.png)\n\n"
    '```"><script>window.ran=6</script>\nx\n```'
)


class ChatPage:
    def __init__(self, page: Page):
        self.page = page
        self.prompt = page.get_by_role("textbox", name="Message", exact=True)
        self.questions = page.locator("article.user")
        self.replies = page.locator("article.assistant")
        self.reply = self.replies.last
        self.notices = page.locator("#notices")
        self.titles = page.locator("#conversations a")
        self.picker = page.get_by_role("combobox", name="Model")

    def button(self, name: str, within: Locator | None = None) -> Locator:
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def answered(self, action) -> dict:
        """Returns the request that the action made, once its reply has ended."""
        with self.page.expect_request(CHAT) as sent:
            action()
        expect(self.reply).to_have_attribute("aria-busy", "false")
        return sent.value.post_data_json

    def say(self, text: str) -> dict:
        self.prompt.fill(text)
        return self.answered(self.button("Send").click)

    def start(self, text: str) -> None:
        self.prompt.fill(text)
        self.button("Send").click()

    def attach(self, file) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.button("Attach an image, audio or text").click()
        chooser.value.set_files(file)

    def configure(self, fields: dict[str, str]) -> None:
        self.button("Settings").click()
        for label, value in fields.items():
            self.page.get_by_label(label).fill(value)
        self.button("Done").click()

    def confirm(self, action: str) -> None:
        self.button(action, self.page.get_by_role("dialog")).click()

    def reload(self) -> None:
        """Once all is stored, which is when the page no longer objects to being left."""
        self.page.locator("body").evaluate("""async () => {
            const objects = () => !dispatchEvent(new Event("beforeunload", {cancelable: true}));
            while (objects()) await new Promise(requestAnimationFrame);
        }""")
        self.page.reload()
