"""No text is cut off or printed over other text, at the widths of a tablet and of laptops."""

import pytest
from explorer.page_parts import count, drawn, enter

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

SIX_STATES = {
    "chain": "own",
    "weights": "0.125_11/20_3_1/7_30%_2",
    "offers": ";".join("_".join((["0.125", "11/20", "1/7", "0.03", "2/9", "13/40"] * 2)[k : k + 6]) for k in range(6)),
}
FAULTS = """async () => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const [faults, boxes, walker] = [[], [], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    for (const each of document.querySelectorAll("input:not(#formula), .scrolls, .card, dd, dt, td, button"))
        if (each.scrollWidth > each.clientWidth + 1) faults.push(`cut: ${each.value ?? each.textContent}`);
    while (walker.nextNode()) {
        const [node, parent, range] = [walker.currentNode, walker.currentNode.parentElement, new Range()];
        if (!node.data.trim() || !parent.checkVisibility() || !parent.closest(".page")) continue;
        range.selectNode(node);
        for (const box of range.getClientRects()) boxes.push({ node, box });
    }
    const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
    for (const [k, a] of boxes.entries())
        for (const b of boxes.slice(k + 1))
            if (shared(a.box, b.box, "left", "right") > 1 && shared(a.box, b.box, "top", "bottom") > 4)
                faults.push(`overprinted: ${a.node.data} and ${b.node.data}`);
    return faults;
}"""


def assert_readable(page):
    drawn(page).evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    for width in (768, 820, 1024, 1180, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        assert not page.evaluate(FAULTS), width


def test_six_states_can_be_read(open_page):
    page = open_page("crowd", **SIX_STATES)
    expect(page.locator("#matrix td")).to_have_count(36)
    assert_readable(page)
    page.click("nav [href='#learn']")
    assert_readable(page)
    page.evaluate("document.querySelector('#offers input').style.cssText = 'min-width: 0; width: 1rem'")
    assert page.evaluate(FAULTS) == ["cut: 0.125"]


@pytest.mark.parametrize("target", ["correlated", "model"])
def test_two_variables_can_be_read(open_page, target):
    page = open_page(target=target, speed=10)
    page.click("#play")
    expect(count(page, "Draws")).to_contain_text(",")
    page.click("#play")
    assert_readable(page)


def test_a_tiny_width_and_the_other_views_can_be_read(open_page):
    page = open_page("break", target="formula", formula="exp(-(x - 2.725)^2 / 1.2e-10)", accepted_only="true")
    enter(page, "#width", "0.0000185")
    expect(page.locator("#width")).to_have_value("0.0000185")
    assert_readable(page)
    for view in ("tune", "walk"):
        page.click(f"nav [href='#{view}']")
        assert_readable(page)
