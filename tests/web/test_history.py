"""What the browser keeps."""

import json
import os

import pytest
from playwright.sync_api import expect


def exported(chat) -> dict:
    with chat.page.expect_download() as download:
        chat.button("Export").click()
    return json.loads(download.value.path().read_text())


def import_text(chat, text: str) -> None:
    with chat.page.expect_file_chooser() as chooser:
        chat.button("Import").click()
    chooser.value.set_files({"name": "old.json", "mimeType": "application/json", "buffer": text.encode()})


def act_on(chat, action: str, title: str) -> None:
    chat.titles.filter(has_text=title).hover()
    chat.button(f"{action} {title}").click()


@pytest.mark.short
def test_conversations_are_kept_found_renamed_and_deleted(chat):
    chat.say("Apples")
    chat.button("New chat").click()
    chat.say("Pears")
    chat.reload()
    expect(chat.titles).to_have_text(["Pears", "Apples"])
    expect(chat.questions).to_have_text(["Pears"])
    chat.page.get_by_role("searchbox").fill("appl")
    expect(chat.titles).to_have_text(["Apples"])
    chat.titles.click()
    expect(chat.questions).to_have_text(["Apples"])
    chat.page.get_by_role("searchbox").clear()

    act_on(chat, "Rename", "Pears")
    chat.page.get_by_role("textbox", name="Title").fill("Fruit")
    chat.confirm("Rename")
    act_on(chat, "Delete", "Apples")
    chat.confirm("Cancel")
    expect(chat.titles).to_have_text(["Fruit", "Apples"])
    act_on(chat, "Delete", "Apples")
    chat.confirm("Delete")
    expect(chat.questions).to_have_count(0)
    chat.reload()
    expect(chat.titles).to_have_text(["Fruit"])


def test_an_export_comes_back_whole_and_only_once(chat):
    chat.say("Apples")
    chat.answered(chat.button("Retry").click)
    archive = exported(chat)
    assert (archive["version"], len(archive["conversations"][0]["messages"])) == (1, 3)
    chat.button("Delete all").click()
    chat.confirm("Delete")
    expect(chat.titles).to_have_count(0)
    for _ in range(2):
        import_text(chat, json.dumps(archive))
        expect(chat.notices).to_contain_text("Imported 1 conversation.")
        chat.reload()
        assert exported(chat) == archive


def test_a_faulty_import_changes_nothing(chat):
    message = {"id": "m", "parent": None, "created": 1, "role": "user", "text": "Hi", "attachments": []}
    remote = {"kind": "image", "name": "a", "content": "https://example.invalid/a.png"}

    def archive(version=1, **changes):
        entries = [{"id": "a", "title": "A", "messages": [message]}]
        entries.append({"id": "b", "title": "B", "messages": [message | changes]})
        return json.dumps({"format": "puna-conversations", "version": version, "conversations": entries})

    faults = [("{", "not an export"), ("[]", "not an export"), (archive(2), "version 2")]
    faults += [
        (archive(**changes), "conversation 2 is damaged")
        for changes in ({"parent": "m"}, {"text": 1}, {"attachments": [remote]}, {"timings": {"predicted_n": "x"}})
    ]
    for text, reason in faults:
        import_text(chat, text)
        expect(chat.notices).to_contain_text(reason)
        chat.button("Dismiss").click()
    expect(chat.titles).to_have_count(0)
    import_text(chat, archive())
    expect(chat.titles).to_have_count(2)


def test_two_tabs_follow_each_other(chat, visit):
    chat.say("One")
    other = visit(chat.page.url, beside=chat)
    expect(other.questions).to_have_count(1)
    other.say("Two")
    expect(chat.questions).to_have_text(["One", "Two"])
    expect(chat.reply).to_contain_text("Hello there.")
    act_on(other, "Delete", "One")
    other.confirm("Delete")
    expect(chat.questions).to_have_count(0)


def test_tabs_that_write_unaware_of_each_other_lose_nothing(chat, visit):
    chat.say("One")
    deaf = "Object.defineProperty(BroadcastChannel.prototype, 'onmessage', {set() {}})"
    other = visit(chat.page.url, beside=chat, script=deaf)
    expect(other.reply).to_contain_text("Hello there.")
    chat.say("Here")
    other.say("There")
    chat.reload()
    expect(chat.questions.locator(".bubble")).to_have_text(["One", "There"])
    chat.button("Earlier version").click()
    expect(chat.questions.locator(".bubble")).to_have_text(["One", "Here"])

    act_on(chat, "Delete", "One")
    chat.confirm("Delete")
    expect(chat.titles).to_have_count(0)
    other.say("Still there")
    other.reload()
    expect(other.questions.locator(".bubble")).to_have_text(["One", "There", "Still there"])


def test_a_full_quota_loses_nothing(visit, serve, models):
    # The browser remembers for a while how much room it has, so the limit comes before the first visit.
    url = serve(models / "brief").url
    blank = visit(url + "/icon.svg")
    devtools = blank.page.context.new_cdp_session(blank.page)
    devtools.send("Storage.overrideQuotaForOrigin", {"origin": url, "quotaSize": 1_000_000})
    chat = visit(url, beside=blank)
    chat.say("Small")
    chat.button("New chat").click()
    chat.attach({"name": "big.txt", "mimeType": "text/plain", "buffer": os.urandom(1_500_000).hex().encode()})
    expect(chat.page.get_by_text("File big.txt")).to_be_visible()
    chat.say("Large")
    expect(chat.notices).to_contain_text("storage is full")
    assert [entry["title"] for entry in exported(chat)["conversations"]] == ["Large", "Small"]

    devtools.send("Storage.overrideQuotaForOrigin", {"origin": url})
    act_on(chat, "Delete", "Small")
    chat.confirm("Delete")
    expect(chat.notices).to_be_empty()
    chat.reload()
    expect(chat.titles).to_have_text(["Large"])
    expect(chat.questions).to_contain_text("File big.txt")


def test_a_browser_that_stores_nothing_still_chats(visit, router):
    script = """for (const name of ["indexedDB", "localStorage"]) {
        Object.defineProperty(window, name, {get() { throw new DOMException("denied", "SecurityError"); }});
    }"""
    chat = visit(router.url, script=script)
    chat.picker.select_option("brief")
    chat.configure({"Seed": "7"})
    assert chat.say("Hello")["seed"] == 7
    expect(chat.notices).to_contain_text("storage failed: denied")
    assert len(exported(chat)["conversations"]) == 1
