"""A keyboard alone, a phone, and both themes."""

import re

import pytest
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def luminance(colour: str) -> float:
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def tab_to(chat, target, key="Tab"):
    for _ in range(40):
        chat.page.keyboard.press(key)
        if target.evaluate("(node) => node === document.activeElement"):
            return
    pytest.fail(f"the keyboard does not reach {target}")


@pytest.mark.short
def test_by_keyboard_alone(chat):
    chat.reload()
    keys = chat.page.keyboard
    expect(chat.prompt).to_be_focused()
    keys.type("One")
    keys.press("Shift+Enter")
    keys.type("two")
    assert chat.answered(lambda: keys.press("Enter"))["messages"][0]["content"] == "One\ntwo"
    keys.press("ArrowUp")
    keys.type("!")
    assert chat.answered(lambda: keys.press("Enter"))["messages"][0]["content"] == "One\ntwo!"
    expect(chat.prompt).to_be_focused()

    tab_to(chat, chat.button("Earlier version"), "Shift+Tab")
    keys.press("Enter")
    expect(chat.button("Later version")).to_be_focused()
    tab_to(chat, chat.button("Edit", chat.questions))
    keys.press("Enter")
    keys.press("Escape")
    expect(chat.button("Edit", chat.questions)).to_be_focused()
    tab_to(chat, chat.button("Settings"), "Shift+Tab")
    keys.press("Enter")
    expect(chat.page.get_by_label("System message")).to_be_focused()
    keys.press("Escape")

    keys.press("Control+Shift+O")
    expect(chat.questions).to_have_count(0)
    keys.press("Control+k")
    tab_to(chat, chat.button("Delete One two"))
    keys.press("Enter")
    tab_to(chat, chat.button("Delete"))
    keys.press("Enter")
    expect(chat.titles).to_have_count(0)


@pytest.mark.short
def test_on_a_phone(visit, router):
    chat = visit(router.url, **PHONE)
    chat.picker.select_option("writer")
    chat.prompt.fill("a" * 200)
    chat.prompt.press("Enter")
    assert chat.answered(chat.button("Send").tap)["messages"][0]["content"] == "a" * 200 + "\n"
    for part in ("html", "header", "#scroller", "footer"):
        assert chat.page.locator(part).evaluate("(node) => node.scrollWidth") <= 360, part
    expect(chat.page.locator("#cache")).to_be_in_viewport(ratio=1)

    chat.button("New chat").tap()
    expect(chat.titles).to_be_hidden()
    chat.button("History").tap()
    chat.titles.tap()
    expect(chat.titles).to_be_hidden()
    expect(chat.reply).to_contain_text("A greeting")


@pytest.mark.parametrize(("system", "other"), [("light", "Dark"), ("dark", "Light")])
def test_the_theme_follows_the_system_until_one_is_chosen(visit, router, system, other):
    chat = visit(router.url, color_scheme=system)

    def is_light():
        page = luminance(chat.page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for part in ("h1", "#welcome-note"):
            text = luminance(chat.page.locator(part).evaluate("(node) => getComputedStyle(node).color"))
            assert (max(page, text) + 0.05) / (min(page, text) + 0.05) >= 4.5
        return page > 0.5

    assert is_light() == (system == "light")
    chat.button("Settings").click()
    chat.page.get_by_label("Theme").select_option(other)
    chat.reload()
    expect(chat.prompt).to_be_visible()
    assert is_light() == (other == "Light")
