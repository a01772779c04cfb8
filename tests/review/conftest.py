import pytest

from benchmarks.browser import LAPTOP


@pytest.fixture
def tab(browser):
    """Opens an address in a new tab, and fails the test on any error or request elsewhere."""
    context, faults = browser.new_context(viewport=LAPTOP), []

    def open_tab(address, through=None):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or faults.append(r.url),
        )
        if through:
            page.route("**/*", through)
        page.goto(address)
        page.wait_for_selector("body[data-shown]")
        return page

    yield open_tab
    context.close()
    assert faults == []
