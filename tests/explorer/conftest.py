import re
import shutil
import threading
from urllib.parse import urlencode

import numpy as np
import pytest
from explorer.page_parts import drawn

pytest.importorskip("flask", reason="the explore extra is not installed")

from hastings.explorer import server, subject  # noqa: E402

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
NAMES = ["<script>alert(1)</script>", "$x_{", "<img src=x onerror=alert(1)>"]


def three_scales(x, centre):
    return -0.5 * np.sum(((x - centre) / np.array([2.0, 0.01, 1.0])) ** 2)


@pytest.fixture(scope="session")
def model():
    centre, init = np.array([1000.0, 0.0, 5.0]), [1000.0, 0.0, 50.0]
    return subject.from_model("<b>model</b>.py", log_density=three_scales, init=init, args=(centre,), names=NAMES)


@pytest.fixture(scope="session")
def asker():
    """``asker(model)(question, **fields)`` gives the answer, and raises the page's error as a ValueError."""

    def for_model(model=None):
        client = server.create_app(model).test_client()
        usual = {"proposal": "gaussian", "width": 1, "boundary": "reject", "rule": "metropolis"}
        usual |= {"seed": 1, "start": "init"}

        def ask(question, **fields):
            response = client.post(f"/api/{question}", json=usual | fields)
            assert response.status_code == 200, response.text
            assert "NaN" not in response.text and "Infinity" not in response.text
            if "error" in response.json:
                raise ValueError(response.json["error"])
            return response.json["answer"]

        return ask

    return for_model


@pytest.fixture(scope="session")
def ask(asker):
    return asker()


@pytest.fixture(scope="session")
def address(model):
    listening = server.listen(model, 0)
    threading.Thread(target=listening.run, daemon=True).start()
    return f"http://127.0.0.1:{listening.effective_port}/"


@pytest.fixture(scope="module")
def browser():
    """One window for all of a file's tests, since a new one takes seconds."""
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    api.expect.set_options(timeout=120_000)  # a first use compiles the engine
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        context = launched.new_context(reduced_motion="reduce")
        context.set_default_timeout(120_000)
        context.new_page()
        yield context
        launched.close()


def is_fault(message):
    """Some tests make questions fail, which the browser logs. The picture shown between tests has no icon."""
    return message.type in ("error", "warning") and not re.search("/api/|favicon", message.location["url"])


@pytest.fixture
def open_page(browser, address):
    """Opens tabs that start paused. Afterwards, none may have left the server, logged an error or run an alert."""
    faults, (kept,) = [], browser.pages
    listeners = {
        "request": lambda request: request.url.startswith(address) or faults.append(request.url),
        "console": lambda message: is_fault(message) and faults.append(message.text),
        "weberror": lambda error: faults.append(str(error.error)),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        browser.on(event, listener)

    def leave(page):
        page.goto(f"{address}static/robot.svg")

    def open_tab(view="walk", link=None, new_tab=False, **settings):
        page = browser.new_page() if new_tab else kept
        if "#" in page.url:
            leave(page)
        page.set_viewport_size({"width": 1366, "height": 768})
        page.goto(link or f"{address}?{urlencode({'seed': 1} | settings)}#{view}")
        return drawn(page)

    yield open_tab
    for page in browser.pages[1:]:
        page.close()
    kept.unroute_all()
    leave(kept)
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert not faults
