"""Nothing is lost to a reload, Back, a link, the editor or a failed request."""

import pytest
from explorer.page_parts import count, drawn, enter

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

CONTROLS = """() => [...document.querySelectorAll("input, select")].filter((each) => each.checkVisibility())
    .map((each) => (each.type === "checkbox" ? each.checked : each.value))"""
WEIGHT = "[aria-label='Weight of A']"


def set_up_walk(page):
    page.select_option("#target", "gamma")
    page.select_option("#proposal", "log-normal")
    enter(page, "#width", 0.5)
    enter(page, "#burn-in", 0)
    yield
    enter(page, "#seed", 7)


def set_up_tune(page):
    page.select_option("#target", "weights")
    page.select_option("#target", "gaussian")
    yield
    enter(page, "#width", 9)


def set_up_break(page):
    page.click("[data-fault=drop_correction]")
    yield
    page.check("#accepted_only")


def set_up_crowd(page):
    page.select_option("#chain-rule", "barker")
    page.click("#add-state")
    yield
    enter(page, WEIGHT, "0,3")


def set_up_learn(page):
    enter(page, WEIGHT, "3 / 10")
    page.select_option("#pair", "BC")
    yield
    enter(page, "[aria-label='Answer 2']", "1/15")


def steps(page):
    for step in range(1, 4):
        page.click("#step")
        expect(count(page, "Draws")).to_have_text(str(step))
    return page.inner_text("#step-card")


@pytest.mark.parametrize(
    ("view", "set_up", "result"),
    [
        ("walk", set_up_walk, steps),
        ("tune", set_up_tune, lambda page: page.inner_text("#yours")),
        ("break", set_up_break, lambda page: page.inner_text(".faults") + page.inner_text("#break-verdict")),
        ("crowd", set_up_crowd, lambda page: page.inner_text("#matrix")),
        ("learn", set_up_learn, lambda page: page.inner_text("#learn-view")),
    ],
)
def test_reload_back_and_a_link_bring_back_each_view(open_page, view, set_up, result):
    """Each set-up pauses before its last change, which Back must undo."""

    def seen(page):
        return drawn(page).evaluate(CONTROLS), result(page)

    page = open_page(view, target="gaussian")
    changes = set_up(page)
    next(changes)
    before = seen(page)
    next(changes, None)
    after = seen(page)
    assert before[0] != after[0] and before[1] != after[1]
    page.reload()
    assert seen(page) == after
    link = page.url
    page.go_back()
    assert seen(page) == before
    assert seen(open_page(link=link)) == after


def test_a_bad_value_gets_a_message_and_a_working_page(open_page):
    bad = {"seed": "abc", "target": "<i>", "proposal": "table", "rule": "no", "chain": "own", "colour": "red"}
    page = open_page(width=1e9, **bad)
    for words in ("“abc”", "“<i>”", "“table”", "“no”", "“colour”", "The width here must be"):
        expect(page.locator("#notice")).to_contain_text(words)
    seed = page.input_value("#seed")
    enter(page, "#seed", -1)
    expect(page.locator("#notice")).to_contain_text("“-1” was not used")
    expect(page.locator("#seed")).to_have_value(seed)
    enter(page, "#burn-in", 0)
    expect(page.locator("#notice")).to_be_hidden()
    steps(page)
    page.click("nav [href='#crowd']")
    expect(page.locator("#notice")).to_contain_text("A chain needs 2 to 6 weights")
    expect(page.locator("#matrix td")).to_have_count(9)


def test_your_own_chain_outlives_presets_remove_and_add(open_page):
    page = open_page("crowd")

    def rows():
        return [
            [cell.input_value() for cell in row.locator("input").all()] for row in page.locator(".grid tbody tr").all()
        ]

    page.fill(WEIGHT, "7")  # and never pressed Enter
    expect(page.locator("#preset")).to_have_value("own")
    own = rows()
    page.select_option("#preset", "identity")
    page.select_option("#preset", "own")
    assert rows() == own
    page.click("#remove-state")
    page.select_option("#preset", "cycle")
    enter(page, WEIGHT, 2)
    page.reload()
    for _ in range(3):
        drawn(page).click("#undo")
    assert rows() == own
    page.click("#add-state")
    assert [row[:3] for row in rows()[:4]] == own
    assert [row[3] for row in rows()[1:4]] == ["0"] * 3
    expect(page.locator("#remarks")).to_have_text("No other state proposes D.")


def test_each_view_recovers_by_itself_from_a_failed_request(open_page):
    page = open_page(target="gaussian")
    for view, question, part, fail in (
        ("tune", "tuning", "#widths dd", lambda route: route.abort()),
        ("break", "law", "#moments td", lambda route: route.fulfill(status=500, json={"error": "Crashed."})),
        ("crowd", "chain", "#matrix td", lambda route: route.fulfill(status=502, body="")),
        ("learn", "questions", "#questions li", lambda route: route.abort()),
    ):
        page.route(f"**/api/{question}", fail, times=1)
        page.click(f"nav [href='#{view}']")
        expect(page.locator(f"#{view}-view {part}").first).to_be_visible()
        expect(page.locator("#error")).to_be_hidden()

    page.click("nav [href='#walk']")
    drawn(page).route("**/api/walk", lambda route: route.abort())
    page.click("#play")
    expect(page.locator("#away")).to_be_visible()
    page.select_option("#target", "gumbel")
    page.unroute("**/api/walk")
    expect(page.locator("#away")).to_be_hidden()
    expect(page.locator("#density")).to_contain_text("exp(-x - exp(-x))")
    expect(count(drawn(page), "Draws")).not_to_have_text("0")

    enter(page, "[id='low.x']", 5)
    enter(page, "[id='high.x']", 2)
    expect(page.locator("#choose-error")).to_contain_text("low must be below high")
    expect(page.locator("#walk-view")).to_have_class("stale")
    enter(page, "[id='high.x']", "")
    expect(page.locator("#choose-error")).to_be_hidden()
    expect(page.locator("#play")).to_have_text("Pause")
