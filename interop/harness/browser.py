"""Chromium, on the workspace server's pages."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS
from harness.tools import TOOLS
from harness.workspaces import Server

PASSWORD = "correct horse battery"
ONLY_LOOPBACK = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE {LOOPBACK}", "--no-proxy-server"]


@contextmanager
def start() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "The suite needs chromium in PATH."
    expect.set_options(timeout=WAIT_LIMIT_SECONDS * 1000)
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=ONLY_LOOPBACK) as browser:
        yield browser


@contextmanager
def tab(browser: Browser, server: Server, *, has_scripts: bool = True) -> Iterator[Page]:
    """One with cookies of its own, which agrees to every question. It fails on a script's error or a broken policy."""
    faults: list[str] = []

    def note(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=server.url, ignore_https_errors=True, java_script_enabled=has_scripts) as context:
        context.set_default_timeout(WAIT_LIMIT_SECONDS * 1000)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not faults


def submit(page: Page, button: str, fields: dict[str, str | bool] | None = None) -> None:
    """Fills the controls with these labels in the button's form, and presses it."""
    target = page.get_by_role("button", name=button, exact=True)
    form = page.locator("form").filter(has=target)
    for label, value in (fields or {}).items():
        control = form.get_by_label(label, exact=True)
        if isinstance(value, bool):
            control.set_checked(value)
        elif form.get_by_role("combobox", name=label, exact=True).count():
            control.select_option(value)
        else:
            control.fill(value)
    with page.expect_navigation():
        target.click()


def create(page: Page, drawer: str, button: str, fields: dict[str, str | bool]) -> None:
    page.locator("details:not([open]) > summary", has_text=drawer).click()
    submit(page, button, fields)


def follow(page: Page, *links: str) -> None:
    for link in links:
        with page.expect_navigation():
            page.get_by_role("link", name=link, exact=True).last.click()


def become_administrator(page: Page, server: Server) -> None:
    page.goto(re.findall(r"https://\S+/invitation/\S+", server.output.read_text())[0])
    submit(page, "Create the administrator", {"Username": "ada", "Password": PASSWORD, "The password again": PASSWORD})


def barriers(page: Page) -> list[str]:
    """What axe finds against WCAG 2.1 AA."""
    page.evaluate((TOOLS / "npm/node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run({ runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'], preload: false })")
    return [f"{rule['id']}: {node['html'][:120]}" for rule in found["violations"] for node in rule["nodes"]]


def photograph(page: Page, name: str) -> None:
    if folder := os.environ.get("OXISOL_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))
