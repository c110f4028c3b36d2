"""The real `task ui`, and a real browser on it."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import need_program
from support.project import TASK

# Without these, Chromium calls its makers at every start.
_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)


@pytest.fixture
def serve(project):
    """Starts `task ui` in the project, and returns the address that it prints."""
    with ExitStack() as stack:

        def start(*arguments, folder="."):
            command = [TASK, "-C", project.root / folder, "ui", *(arguments or ["--no-open"])]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.terminate)
            start.process = server
            return server.stdout.readline().strip()

        yield start


@pytest.fixture
def run(project):
    """Runs a script in a task. Playwright's event loop keeps the API's from starting."""

    def run_script(script, *options, name="default"):
        return project.cli("run", name, *options, "--", "sh", "-ec", script).stdout

    return run_script


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=need_program("chromium"), args=_QUIET.split()
        )


@pytest.fixture
def page(browser):
    """No test may see a script fail, break the security policy or load from elsewhere.

    TEST_WEB_DELAY=500 delays each request and each answer by up to so many milliseconds.
    """
    network = Path(__file__).with_name("network.js").read_text()
    delay = int(os.environ.get("TEST_WEB_DELAY", 0))
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(60_000)
        context.add_init_script(f"{network}network.mostDelay = {delay};")
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        local = ("http://127.0.0.1:", "file:")
        page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        yield page
    assert faults == []
