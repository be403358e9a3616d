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
