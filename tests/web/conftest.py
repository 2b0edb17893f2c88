"""A browser, and servers for it to visit."""

import json
import os
import shutil
from pathlib import Path

import pytest
from chat_page import LAN_NAME, LINKS, MARKUP, WRITER, ChatPage
from model_runs import SIGHTED
from playwright.sync_api import expect, sync_playwright
from recordings import RANDOM_WHISPER
from scripted_model import write_scripted_model
from server_runs import Server

SOURCE_FOLDER = Path(__file__).resolve().parents[2]
PATIENCE = 60_000  # only a bound for a broken build
REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => console.log('violation', e.blockedURI));"
LONG_CONTEXT = 1 << 18


@pytest.fixture(scope="session")
def models(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("models")
    scripts = {
        "brief": ["Hello", " there."],
        "writer": WRITER,
        "markup": [f"{piece}\n\n" for piece in MARKUP] + [LINKS],
        "coder": ["```c\nint a;", "\nint b;"],
        "nested": [">" * 16_000 + " deep"],
    }
    for name, pieces in scripts.items():
        config = write_scripted_model(folder / name, pieces) / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": LONG_CONTEXT}))
    write_scripted_model(folder / "broken", ["never said"])
    (folder / "broken" / "tokenizer.json").write_text("{}")
    shutil.copytree(SIGHTED / "qwen3-vl", folder / "sighted")
    shutil.copytree(RANDOM_WHISPER, folder / "whisper")
    return folder


def start_servers():
    puna = Path(os.environ.get("PUNA_BUILD", SOURCE_FOLDER / "build")).resolve() / "puna"
    started = []

    def start(*arguments) -> Server:
        started.append(Server(puna, "--temp", "0", "-np", "2", *arguments))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="session", autouse=True)
def no_own_settings(tmp_path_factory):
    """The developer's own settings, models and GPUs must not reach the servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("LLAMA_", "HF_"))]:
            patch.delenv(name)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        yield


serve = pytest.fixture(start_servers)
serve_session = pytest.fixture(start_servers, scope="session")


@pytest.fixture(scope="session")
def router(serve_session, models) -> Server:
    return serve_session("--models-dir", models)


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("PUNA_CHROMIUM", "/usr/bin/chromium"),
            args=["--no-proxy-server", f"--host-resolver-rules=MAP {LAN_NAME} 127.0.0.1, MAP *.invalid ~NOTFOUND"],
        )


@pytest.fixture
def visit(browser):
    """Opens a tab, as a new visitor or `beside` another. No tab may throw, break the policy or ask another host."""
    contexts, faults = [], []

    def open_tab(url: str, beside: ChatPage | None = None, script: str = "", **options) -> ChatPage:
        if beside is None:
            contexts.append(browser.new_context(**options))
            contexts[-1].set_default_timeout(PATIENCE)
        page = (beside.page.context if beside else contexts[-1]).new_page()
        own = ("data:", "blob:", "/".join(url.split("/")[:3]) + "/")
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("console", lambda line: line.text.startswith("violation") and faults.append(line.text))
        page.add_init_script(REPORT_VIOLATIONS + script)
        page.goto(url)
        return ChatPage(page)

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def chat(visit, router) -> ChatPage:
    chat = visit(router.url, permissions=["clipboard-read", "clipboard-write"])
    chat.picker.select_option("brief")
    return chat
