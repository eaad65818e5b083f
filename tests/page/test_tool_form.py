import json

import pytest
from playwright.sync_api import expect

from tests.page.scene import accessibility_faults

pytestmark = pytest.mark.browser

LARGE = 2**80 + 1


def test_a_form_sends_nested_values_and_keeps_large_numbers_exact(page, stack):
    page.goto(f"{stack.url}#/tools")
    page.get_by_label("Filter tools").fill("TRIP stops")
    expect(page.locator(".tool-name")).to_have_text(["plan_trip"])
    page.get_by_role("link", name="plan_trip").click()

    page.get_by_label("booking").fill("1.5")
    page.get_by_label("extras").fill("{oops")
    page.get_by_role("button", name="Run tool").click()
    expect(page.get_by_label("booking")).to_be_focused()
    expect(page.locator(".field-error:not(:empty)")).to_contain_text(
        ["whole number", "needs a value", "not valid JSON"]
    )

    page.get_by_label("booking").fill(str(LARGE))
    page.get_by_label("travel").select_option("air")
    for city in ("Nara", "京都"):
        page.get_by_role("button", name="Add to stops").click()
        page.keyboard.insert_text(city)
    page.get_by_role("button", name="Remove stops 1").click()
    page.get_by_label("nights").fill("１２")
    page.get_by_role("button", name="Set detour").click()
    page.keyboard.insert_text("Uji")
    page.get_by_label("budget").fill("-.5")
    page.get_by_label("flexible").select_option("true")
    page.get_by_role("button", name="Set seat").click()
    page.get_by_label("seat value").fill("007")
    page.get_by_label("extras").fill(f'{{"points": {-LARGE}}}')
    page.get_by_role("button", name="Run tool").click()

    expected = {
        "booking": LARGE,
        "travel": "air",
        "stops": [{"city": "京都", "nights": 12, "detour": {"city": "Uji"}}],
        "budget": -0.5,
        "flexible": True,
        "seat": 7,
        "extras": {"points": -LARGE},
    }
    expect(page.locator(".card")).to_contain_text("Done")
    assert accessibility_faults(page) == []
    assert json.loads(page.locator(".card .value").inner_text()) == expected


def test_a_call_that_needs_approval_is_refused(page, stack):
    page.goto(f"{stack.url}#/tools/refund_order")
    page.get_by_label("order_id").fill("A-1042")
    page.get_by_role("button", name="Edit as JSON").click()
    assert json.loads(page.get_by_label("Arguments").input_value()) == {"order_id": "A-1042"}
    page.get_by_label("Arguments").fill('{"order_id": "", "amount": 1}')
    page.get_by_role("button", name="Back to the form").click()
    page.get_by_role("button", name="Edit as JSON").click()
    expect(page.get_by_label("Arguments")).to_have_value('{"order_id": "", "amount": 1}')
    page.get_by_label("Arguments").focus()
    for_ime = {"key": "Enter", "ctrlKey": True, "isComposing": True}
    page.get_by_label("Arguments").dispatch_event("keydown", for_ime)
    assert page.locator(".outcome").inner_text() == ""
    page.keyboard.press("Control+Enter")

    expect(page.locator(".card")).to_contain_text("approval_required")


def test_a_call_whose_answer_is_lost_is_not_sent_again(page, proxy):
    page.goto(f"{proxy.url}#/tools/find_order")
    page.get_by_label("order_id").fill("A-1042")
    proxy.loses = lambda method, path: method == "POST"
    page.get_by_role("button", name="Run tool").click()

    expect(page.locator(".card")).to_contain_text("may or may not have run")
    assert proxy.paths.count("/prod/tools/find_order") == 1


def test_on_a_tablet_the_form_takes_the_place_of_the_list(page, stack):
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto(f"{stack.url}#/tools/find_order")
    expect(page.get_by_role("link", name="All tools")).to_be_visible()
    expect(page.get_by_label("Filter tools")).to_be_hidden()

    page.get_by_role("button", name="Skip to content").press("Enter")
    expect(page.get_by_role("heading", name="find_order")).to_be_focused()
