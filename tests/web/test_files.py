"""The files that the server sends: the page's own, or those of --path."""

import http.client
import os
import re
from pathlib import Path

import pytest

PAGE = Path(__file__).resolve().parents[2] / "src" / "server" / "web"
MOST_BYTES = 16 << 20


def fetch(server, target, method="GET"):
    """The target goes out as it is written."""
    connection = http.client.HTTPConnection("127.0.0.1", int(re.search(r":(\d+)", server.url)[1]), timeout=120)
    connection.request(method, target)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


@pytest.mark.short
def test_the_page_is_embedded_under_a_strict_policy(router):
    for path in PAGE.iterdir():
        assert fetch(router, f"/{path.name}").body == path.read_bytes(), path
    page = fetch(router, "/?a=b")
    assert page.body == (PAGE / "index.html").read_bytes()
    policy = dict(part.split(" ", 1) for part in page.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
    assert policy["img-src"] == "'self' data:"
    assert (page.headers["X-Content-Type-Options"], page.headers["Cache-Control"]) == ("nosniff", "no-cache")
    assert fetch(router, "/", "HEAD").headers["Content-Length"] == str(len(page.body))
    assert fetch(router, "/missing.js").status == fetch(router, "/", "POST").status == 404


def test_no_ui(serve, models):
    server = serve(models / "brief", "--no-ui")
    assert [fetch(server, target).status for target in ("/", "/ui-config.json", "/health")] == [404, 404, 200]


@pytest.mark.short
def test_a_folder_is_served_and_never_left(serve, models, tmp_path):
    site = tmp_path / "site"
    for name in ("site/index.html", "site/a b/index.html", "site/app.JS", "site/.env", "site/health", "site2/secret"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (site / "inside.css").symlink_to("app.JS")
    (site / "outside").symlink_to("../site2/secret")
    (site / "door").symlink_to("../site2")
    (site / "loop").symlink_to("loop")
    os.mkfifo(site / "pipe")
    (site / "most").write_bytes(bytes(MOST_BYTES))
    (site / "more").write_bytes(bytes(MOST_BYTES + 1))
    (tmp_path / "current").symlink_to("site")
    server = serve(models / "brief", "--path", tmp_path / "current")

    for target, body, kind in [
        ("/", b"site/index.html", "text/html"),
        ("/a%20b/", b"site/a b/index.html", "text/html"),
        ("/app.JS?v=1", b"site/app.JS", "text/javascript"),
        ("/inside.css", b"site/app.JS", "text/css"),
        ("/most", bytes(MOST_BYTES), "application/octet-stream"),
        ("/health", b'{"status":"ok"}', "application/json"),
    ]:
        response = fetch(server, target)
        assert (response.body, response.headers.get_content_type()) == (body, kind), target
    assert fetch(server, "/a%20b").headers["Location"] == "./a%20b/"
    assert fetch(server, "/more").status == 500 and "larger than the limit" in server.log

    escapes = ["/../site2/secret", "/%2e%2e%2fsite2/secret", f"/{tmp_path}/site2/secret", "/outside", "/door/secret"]
    for target in [*escapes, "/door", "/.env", "/loop", "/pipe", "/app.JS%00.png", "/" + "a" * 5000, "/main.js"]:
        assert fetch(server, target).status == 404, target
