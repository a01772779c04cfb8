"""Chromium and a review server, for the benchmark and the tests."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = {"width": 1366, "height": 680}  # what a browser leaves of a 768-pixel screen


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def review_server(study: Path, *options: str) -> Iterator[str]:
    """Yields its address. It ends as `kill -9` would end it."""
    command = [sys.executable, "-m", "tmjoa", "review", "--no-browser", *options]
    with subprocess.Popen(command, cwd=study, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = (line for line in server.stdout if line.startswith("http"))
            yield next(lines).strip()
        finally:
            server.kill()
