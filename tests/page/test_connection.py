import pytest
from playwright.sync_api import expect

from tests.page.scene import HeldReply, accessibility_faults, send, transcript
from toolrig.aws.keys import DynamoKeys

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("ending", ["", "/"])
def test_everything_stays_under_the_base_path(page, proxy, model, ending):
    model.script = ["Here."]
    page.goto(proxy.url + ending)
    send(page, "Where are you?")

    expect(transcript(page)).to_contain_text("Here.")
    expect(page.get_by_role("link", name="API docs")).to_have_attribute("href", f"{proxy.url}/docs")
    assert [path for path in proxy.paths if not path.startswith("/prod")] == []


def test_asks_for_a_key_and_then_sees_only_its_owners_conversations(page, stack, proxy, model):
    _, secret = DynamoKeys(stack.client("dynamodb"), stack.outputs["KeysTable"]).create("mei", ["find_order"])
    proxy.needs_key = True
    page.goto(proxy.url)
    key = page.get_by_role("dialog").get_by_label("API key")

    key.fill("wrong")
    key.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("That key was refused")
    assert accessibility_faults(page) == []
    key.fill(f" {secret} ")
    key.press("Enter")
    expect(page.get_by_text("None yet.")).to_be_visible()

    page.reload()
    page.get_by_role("link", name="Tools", exact=True).click()
    expect(page.locator(".tool-name")).to_have_text(["find_order"])
    assert secret not in page.evaluate("JSON.stringify(localStorage)") + "".join(proxy.paths)

    page.get_by_role("button", name="Forget the API key").click()
    expect(key).to_be_visible()


def test_a_lost_answer_and_a_reload_start_one_run_and_an_outage_loses_no_text(page, proxy, model):
    writing = HeldReply("Before the outage", " and after.")
    model.script = [writing]
    asked = len(model.requests)
    page.goto(proxy.url)
    expect(page.get_by_label("Agent")).to_be_visible()

    proxy.loses = lambda method, path: method == "POST"
    send(page, "Only once")
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    page.reload()
    proxy.loses = lambda method, path: False
    expect(transcript(page)).to_contain_text("Before the outage")
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()

    proxy.loses = lambda method, path: True
    writing.release()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    proxy.loses = lambda method, path: False

    expect(page.locator(".run-items")).to_have_text("You: Only onceAgent: Before the outage and after.")
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()
    expect(page.get_by_role("link", name="Only once")).to_have_count(1)
    assert len(model.requests) == asked + 1


def test_a_cancel_whose_answer_is_lost_is_not_sent_again(page, proxy, model):
    writing = HeldReply("Halfway", " and on.")
    model.script = [writing]
    page.goto(proxy.url)
    send(page, "Take your time")
    expect(transcript(page)).to_contain_text("Halfway")

    proxy.loses = lambda method, path: method == "POST"
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#chat-error")).to_contain_text("If the run goes on, cancel it again.")
    writing.release()

    expect(transcript(page)).to_contain_text("Run cancelled.")
    assert sum(path.endswith("/cancel") for path in proxy.paths) == 1
