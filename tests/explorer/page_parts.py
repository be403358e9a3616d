"""Reading and working the page, for the tests that drive a browser."""

import re


def drawn(page):
    page.wait_for_selector("section:not([hidden])[aria-busy=false]", state="attached")
    return page


def enter(page, selector, text):
    page.fill(selector, str(text))
    page.press(selector, "Enter")
    drawn(page)


def count(page, label, panel=0):
    return page.locator(".panel").nth(panel).locator(f"dt:text-is('{label}') + dd")


def number(locator):
    return float(re.sub(r"[,%≈ ]", "", locator.inner_text()).replace("−", "-"))


def cells(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#{table} tbody tr").all()]


UNREADABLE = """async () => {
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
    """No text is cut off or printed over other text, at the widths of tablets and laptops."""
    drawn(page).evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    for width in (768, 1024, 1180, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        assert not page.evaluate(UNREADABLE), width
