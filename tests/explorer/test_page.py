"""Drives each view in headless Chromium."""

import math
import re

import numpy as np
import pytest
from explorer.page_parts import UNREADABLE, assert_readable, cells, count, drawn, enter, number

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

SIX_STATES = {
    "chain": "own",
    "weights": "0.125_11/20_3_1/7_30%_2",
    "offers": ";".join("_".join((["0.125", "11/20", "1/7", "0.03", "2/9", "13/40"] * 2)[k : k + 6]) for k in range(6)),
}


def run_for_ten_thousands(page):
    expect(count(page, "Draws")).to_have_text("0")
    page.press("#speed", "End")
    page.click("#play")
    expect(count(page, "Draws")).to_have_text(re.compile(r"^([2-9]\d|\d{3}),\d{3}$"))
    page.click("#play")


def test_widths_give_the_known_acceptance_rates(open_page):
    page = open_page(target="gaussian")
    expect(page.locator("#width")).to_have_value("2.38")
    for width, tau in ((0.157, 179), (2.38, 4.4), (25.4, 31)):
        enter(page, "#width", width)
        run_for_ten_thousands(page)
        rate = 2 / math.pi * math.atan(2 / width)
        error = math.sqrt(rate * (1 - rate) * min(tau, 40) / 20_000)
        assert number(count(page, "Accepted")) / 100 == pytest.approx(rate, abs=4 * error)
        assert 0 < number(count(page, "Effective draws")) < number(count(page, "Draws")) / 2


def test_single_steps_show_their_arithmetic_from_the_keyboard(open_page):
    page = open_page(target="gamma")
    expect(count(page, "Position")).to_have_text("12")
    expect(page.locator("#density")).to_have_text("π ∝ x^2 * exp(-x)")
    page.select_option("#proposal", "log-normal")
    enter(page, "#burn-in", 0)
    page.focus("#play")
    page.keyboard.press("Tab")
    outcomes = set()
    for step in range(1, 13):
        before = number(count(page, "Position"))
        page.keyboard.press("Space")
        expect(count(page, "Draws")).to_have_text(str(step))
        shown = ("candidate", "target-ratio", "hastings-term", "chance", "uniform")
        candidate, ratio, term, chance, uniform = (number(page.locator(f"#{name}")) for name in shown)
        assert term == pytest.approx(candidate / before, rel=0.03)
        assert chance == pytest.approx(min(1, ratio * term), rel=0.06)
        old, new = (number(page.locator(f"#density-{end}")) for end in ("old", "new"))
        assert new / old == pytest.approx(ratio, rel=0.02)
        assert old == pytest.approx(before**2 * math.exp(-before), rel=0.03)
        outcomes.add(outcome := page.inner_text("#outcome"))
        assert outcome == ("accepted" if uniform < chance else "rejected")
        assert number(count(page, "Position")) == (candidate if uniform < chance else before)
    assert len(outcomes) == 2

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(count(page, "Position")).to_have_text("12")
    page.press("#width-slider", "ArrowRight")
    expect(page.locator("#width")).to_have_value("1.05")
    page.press("nav [href='#learn']", "Enter")
    expect(page.locator("#proof")).to_be_visible()


def test_two_tabs_walk_as_each_would_alone(open_page):
    first, second = open_page(target="gumbel"), open_page(target="gumbel", new_tab=True)

    def step(page, draws):
        page.click("#step")
        expect(count(page, "Draws")).to_have_text(str(draws))
        return page.inner_text("#step-card")

    for page in (first, second):
        expect(count(page, "Position")).to_have_text("9")
        enter(page, "#burn-in", 0)
    alone = [step(second, draws) for draws in (1, 2, 3)]
    second.select_option("#target", "correlated")
    expect(second.locator(".panel h2")).to_have_text(["Gaussian step", "Gibbs"])
    second.click("#play")
    assert [step(first, draws) for draws in (1, 2, 3)] == alone
    expect(count(second, "Accepted", panel=1)).to_have_text("100.0%")


def test_tune_shows_three_widths_and_follows_the_slider_without_the_server(open_page):
    page = open_page("tune", target="gaussian")
    expect(page.locator("#widths dd")).to_have_text(
        ["0.164", "94.8%", "0.00603", "2.46", "43.5%", "0.228", "24.6", "5.2%", "0.0335"]
    )
    requests = []
    page.on("request", requests.append)
    for width, rate in ((0.157, "95"), (2.38, "4[45]"), (25.4, "5")):
        enter(page, "#width", width)
        expect(page.locator("#yours")).to_have_text(re.compile(f"{width}: about {rate}% accepted"))
    assert not [request for request in requests if "/api/" in request.url]
    page.click("#take-best")
    expect(page.locator("#walk-view")).to_be_visible()
    expect(page.locator("#width")).to_have_value("2.46")
    page.go_back()
    page.select_option("#target", "planck")
    expect(page.locator("#error")).to_contain_text("no width to tune")


def test_the_histogram_settles_on_the_predicted_wrong_law(open_page):
    page = open_page("break")
    expect(page.locator("#error")).to_contain_text("targets of one coordinate")
    page.click("[data-fault=drop_term]")
    expect(page.locator("#break-count")).to_have_text("300,000 steps")
    expect(page.locator("#break-verdict")).to_contain_text("Wrong law")
    target, predicted, sampled = cells(page, "moments")[0]
    assert (target, predicted) == ("3.00", "2.00")
    assert float(sampled) == pytest.approx(2, abs=4.5 * math.sqrt(2 * 10 / 300_000) + 0.005)

    page.press("#drop_term", "Space")
    expect(page.locator("#break-verdict")).to_have_text("Right law")
    page.click("[data-fault=drop_correction]")
    expect(page.locator("#moments")).to_contain_text(f"{1 / 12:.3f}{5 / 72:.3f}")
    page.click("[data-fault=accepted_only]")
    expect(page.locator("#accepted_only-effect")).to_contain_text("repeats")
    page.check("#drop_term")
    page.check("#drop_correction")
    expect(page.locator("#drop_correction-effect")).to_contain_text("no bounds")
    expect(page.locator(".effect.bad")).to_have_id("accepted_only-effect")
    expect(page.locator("#break-count")).to_have_text("300,000 steps")
    target, predicted, sampled = map(float, cells(page, "moments")[1])
    x = np.linspace(-8, 8, 801)  # a state's share of the accepted moves is the flow out of it, here at a width of 6
    flow = np.exp(-np.maximum.outer(x**2, x**2) / 2 - np.subtract.outer(x, x) ** 2 / 72).sum(axis=1)
    assert target == 1 and predicted == pytest.approx(np.average(x**2, weights=flow), abs=0.01)
    assert sampled == pytest.approx(predicted, abs=4.5 * predicted * math.sqrt(2 * 2 / 60_000) + 0.01)


def test_crowd_and_learn_follow_the_chain(open_page):
    page = open_page("crowd")
    expect(page.locator("#matrix td")).to_have_text(["0", "1/2", "1/2", "1/5", "1/2", "3/10", "1/3", "1/2", "1/6"])
    page.select_option("#preset", "Two states, lopsided")
    for rule, share, verdict in (("metropolis", 5, "Detailed balance holds"), ("omit", 9, "Balance fails")):
        page.select_option("#chain-rule", rule)
        expect(page.locator("#headcounts tr:nth-child(2) td:nth-of-type(3)")).to_have_text(f"1/{share}")
        expect(page.locator("#balance-verdict")).to_have_text(verdict)
        for _ in range(6):
            page.click("#crowd-step")
        expect(page.locator("#crowd-time")).to_have_text("Step 6")
        walkers, expected = map(float, cells(page, "headcounts")[1][:2])
        assert expected == pytest.approx(1000 / share, abs=0.1)
        assert walkers == pytest.approx(expected, abs=4.5 * math.sqrt(expected))
    for preset, reason in (("Directed cycle", "period 3"), ("Identity", "cannot reach")):
        page.select_option("#preset", preset)
        expect(page.locator("#balance-reason")).to_contain_text(reason)

    page.select_option("#preset", "Two states, lopsided")
    enter(page, "[aria-label='Weight of A']", "60%")
    page.click("nav [href='#learn']")
    expect(page.locator("#proof")).to_contain_text("A→B: 3/8 × 2/3 = 1/4")
    expect(page.locator("#proof")).to_contain_text("B→A: 1/4 × 1 = 1/4 (equal)")

    question = page.locator("#questions li").nth(1)
    expect(question).to_contain_text("A the share 3/4, and B 1/4")
    for answer, words in (
        ("?", "Write it like"),
        ("1/3", "Hint"),
        ("0.6.", "Write it like"),
        ("1", "is 2/3"),
        ("0,67", "Right"),
    ):
        question.locator("input").fill(answer)
        page.keyboard.press("Enter")
        expect(question.get_by_role("status")).to_contain_text(words)
    page.get_by_role("button", name="The current state, again").click()
    expect(page.locator("#questions li").nth(4)).to_contain_text("Right. The repeats")


def test_the_editor_marks_what_it_cannot_use_and_says_what_it_scales(open_page):
    page, cell = open_page("crowd"), "[aria-label='Proposal from A to B']"
    page.click("#crowd-play")
    enter(page, cell, "lots")
    expect(page.locator("#editor-error")).to_contain_text("'lots'")
    expect(page.locator("[aria-invalid=true]")).to_have_value("lots")
    expect(page.locator("#crowd-view > div").first).to_have_css("opacity", "0.35")
    expect(page.locator("#crowd-play")).to_have_text("Play")
    enter(page, cell, "0.05")
    expect(page.locator("#remarks")).to_contain_text("Row A sums to 0.55")
    expect(page.locator("#offers .scaled")).to_have_text("0.55")
    expect(page.locator("#crowd-view > div").first).to_have_css("opacity", "1")
    expect(page.locator("#crowd-play")).to_have_text("Pause")


def test_a_model_s_walk_is_the_same_from_another_side(open_page, model):
    page, (first, second, third) = open_page(**{"burn-in": 0}), model.names
    expect(page.locator("#start")).to_have_value("mass")
    for step in range(1, 4):
        page.click("#step")
        expect(count(page, "Draws")).to_have_text(str(step))
    across, up = count(page, "Position").inner_text().strip("()").split(", ")
    page.select_option("#across", second)
    expect(page.locator("#up")).to_have_value(first)
    expect(count(page, "Position")).to_have_text(f"({up}, {across})")
    page.select_option("#up", third)
    expect(count(page, "Position")).to_contain_text(f"({up}, ")
    expect(count(drawn(page), "Draws")).to_have_text("3")

    expect(page.locator(".away").first).to_be_hidden()
    page.select_option("#start", "init")
    expect(page.locator(".away").first).to_have_text("The robot is outside the picture, above.")


def test_names_and_formulas_stay_text_and_a_phone_needs_no_sideways_scroll(open_page, model):
    page = open_page()
    script, tex, image = model.names
    expect(page.locator(".panel .axis").first).to_have_text(f"{script} across, {tex} up")
    page.select_option("#across", image)
    expect(page.locator("#trace-name")).to_have_text(image)
    assert page.inner_text("#target option:checked") == "<b>model</b>.py"

    page.select_option("#target", "formula")
    for formula, message in (
        ("exp(-x", "cannot be read"),
        ("'<img src=x onerror=alert(1)>'", "<img src=x"),
        ("x+" * 5000, "the limit is 2,000"),
    ):
        page.fill("#formula", formula)
        page.press("#formula", "Enter")
        expect(page.locator("#choose-error")).to_contain_text(message)
    page.fill("#formula", "exp(-mass^2)")
    page.press("#formula", "Enter")
    expect(page.locator("#trace-name")).to_have_text("mass")
    expect(page.locator("#choose-error")).to_be_hidden()

    page.set_viewport_size({"width": 360, "height": 740})
    for view, part in {"walk": ".robot", "tune": "#widths dd", "break": "#moments td", "crowd": "#matrix td"}.items():
        page.click(f"nav [href='#{view}']")
        expect(page.locator(f"#{view}-view {part}").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_six_states_can_be_read(open_page):
    page = open_page("crowd", **SIX_STATES)
    expect(page.locator("#matrix td")).to_have_count(36)
    assert_readable(page)
    page.click("nav [href='#learn']")
    assert_readable(page)
    page.evaluate("document.querySelector('#offers input').style.cssText = 'min-width: 0; width: 1rem'")
    assert page.evaluate(UNREADABLE) == ["cut: 0.125"]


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
