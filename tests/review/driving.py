"""A person at the review page."""

import json
import uuid
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from playwright.sync_api import expect

from tests.studies.harness import Driven, logistic_params, write_rows


def study_of(folder, rows, checkpoints, **cohort):
    params = logistic_params(checkpoints) | {"cohort": cohort}
    return Driven.create(folder / "study", write_rows(folder / "sheet.csv", rows), params)


def press(page, *keys):
    """Returns once the last key has led to another joint, or to the end."""
    before = page.get_attribute("body", "data-shown")
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_function(
        """(before) => ![undefined, before].includes(document.body.dataset.shown)
            || document.getElementById("message").textContent.includes("last one")""",
        arg=before,
    )


def choose(page, caption):
    expect(page.locator("#progress")).not_to_contain_text("still looking", timeout=60_000)
    page.evaluate("delete document.body.dataset.shown")
    page.get_by_title(caption).click()
    expect(page.locator("#caption")).to_contain_text(caption)
    page.wait_for_selector("body[data-shown]")


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text, timeout=30_000)


def ask(address, path="", body=None, **headers):
    """The status and the body."""
    data = None if body is None else json.dumps({"entry": f"e{uuid.uuid4()}"} | body).encode()
    try:
        with build_opener(ProxyHandler({})).open(
            Request(address + path, data, headers)
        ) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def listed(address, name):
    status, body = ask(address, name)
    assert status == 200, body
    return json.loads(body)
