import pytest
from playwright.sync_api import expect

from tests.page.scene import card, send, transcript
from tests.support.model_server import Call, Reply

pytestmark = pytest.mark.browser


def test_markup_in_a_message_a_call_or_a_result_neither_runs_nor_loads(page, stack, proxy, model, tmp_path):
    elsewhere = proxy.url.removesuffix(proxy.base_path)
    markup = "\n".join(
        [
            "<script>window.ran = true</script>",
            f'<img src="{elsewhere}/tag.png" onerror="window.ran = true"> <iframe src="{elsewhere}"></iframe>',
            f"![picture]({elsewhere}/markdown.png)",
            "[plain](javascript:window.ran=true) [mixed](JaVa&#115;cript:window.ran=true) <javascript:alert(1)>",
            "[reference][r] [data](data:text/html,hello) [relative](/health)",
            "\n[r]: javascript:window.ran=true\n",
            "\x1b[2Jescape \u202ereversed &#x202e;numbered A\u200b-1",
        ]
    )
    (tmp_path / "markup").write_text(markup, encoding="utf-8")
    calls = [
        Call("read_when_ready", {"path": str(tmp_path / "markup")}),
        Call("refund_order", {"order_id": markup, "amount": 1}),
    ]
    model.script = [Reply(markup, calls)]
    page.goto(stack.url)
    send(page, markup)

    places = [
        page.locator(".from-user"),
        page.locator(".markdown"),
        card(page, "read_when_ready"),
        card(page, "refund_order"),
    ]
    for place in places:
        expect(place).to_contain_text("<script>window.ran = true</script>")
        expect(place).to_contain_text("[plain](javascript:window.ran=true)")
        expect(place).to_contain_text(r"\u001b[2Jescape \u202ereversed")
    expect(page.locator(".markdown")).to_contain_text(r"\u202enumbered")
    expect(card(page, "refund_order").locator("dl")).to_contain_text(r"A\u200b-1")
    expect(page.locator("body").locator("script, img, iframe")).to_have_count(0)
    expect(page.get_by_role("link", name="Image: picture")).to_have_attribute("rel", "noopener noreferrer")
    links = transcript(page).get_by_role("link").evaluate_all("(links) => links.map((link) => link.href)")
    assert all(link.startswith(elsewhere) for link in links)
    assert page.evaluate("window.ran") is None
    assert proxy.paths == []


def test_a_title_cannot_reorder_itself(page, stack, model):
    model.script = ["Noted."]
    page.goto(stack.url)
    send(page, "report\u202etxt.exe")

    expect(page.get_by_role("heading", level=1)).to_have_text(r"report\u202etxt.exe")
    expect(page.get_by_role("link", name=r"report\u202etxt.exe")).to_be_visible()


def test_the_browser_itself_refuses_to_turn_a_string_into_html(page, stack):
    page.goto(stack.url)

    assert "TrustedHTML" in page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
    )


def test_markdown_becomes_tables_lists_code_and_links(page, stack, model):
    model.script = [
        "# Title\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n3. three\n   - inner\n\n```html\n<b>&amp;</b>\n```\n\n"
        "4 * 5 * 6, 10~20 or 30~40, R&amp;D, ~~gone~~, **「東京」**は https://example.com/a。次",
        ">" * 20_000 + "deep",
    ]
    page.goto(stack.url)
    send(page, "Show me")
    answer = page.locator(".markdown")

    expect(answer.get_by_role("heading")).to_have_text("Title")
    expect(answer.get_by_role("cell")).to_have_text(["1", "2"])
    expect(answer.locator("ol[start='3'] ul li")).to_have_text("inner")
    expect(answer.locator("pre code")).to_have_text("<b>&amp;</b>")
    expect(answer).to_contain_text("4 * 5 * 6, 10~20 or 30~40, R&D, gone")
    expect(answer.locator("del, strong")).to_have_text(["gone", "「東京」"])
    expect(answer.get_by_role("link")).to_have_attribute("href", "https://example.com/a")

    send(page, "And something too deep to parse")
    expect(answer.nth(1)).to_contain_text(">>>>")
