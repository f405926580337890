"""Double clicks on the workspace server's pages, in Chromium."""

import pytest
from playwright.sync_api import Page, expect

from harness.workspaces import Server

SLOW = """
    resource "terraform_data" "slow" {
      provisioner "local-exec" { command = "sleep 600" }
    }"""
# The second half of a double click comes at most this long after the first, in milliseconds.
DOUBLE_CLICK = 500
# Sets the clock of the button's animation, so that the test does not depend on how fast it runs.
IS_HIT_AFTER = """(button, milliseconds) => {
    const fresh = button.cloneNode(true);
    button.replaceWith(fresh);
    fresh.scrollIntoView();
    for (const animation of fresh.getAnimations()) {
        animation.pause();
        animation.currentTime = milliseconds;
    }
    const { x, y, width, height } = fresh.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === fresh;
}"""


@pytest.mark.parametrize("stopped_server", ["sqlite", "postgres"], indirect=True)
def test_a_double_click_on_confirm_does_not_reach_cancel(page: Page, server: Server) -> None:
    run = server.api.start_run(server.api.workspace("shop"), {"main.tf": SLOW})
    page.goto(f"/app/acme/workspaces/shop/runs/{run}")
    page.get_by_role("button", name="Confirm and apply").click()
    server.api.settle(run, "applying")
    cancel = page.get_by_role("button", name="Cancel run")
    assert not cancel.evaluate(IS_HIT_AFTER, DOUBLE_CLICK)
    assert cancel.evaluate(IS_HIT_AFTER, 2 * DOUBLE_CLICK)
    cancel.click()
    server.api.settle(run, "canceled")


@pytest.mark.parametrize("stopped_server", ["sqlite", "postgres"], indirect=True)
def test_a_form_that_is_sent_twice_shows_its_one_link(page: Page) -> None:
    page.goto("/admin/users")
    page.get_by_text("New user").click()
    page.get_by_label("Username").fill("kim")
    button = page.get_by_role("button", name="Create user")
    # The answer to the first click is lost, as it is when the second comes before it.
    button.evaluate(
        "({ form }) => fetch(form.action, { method: 'POST', body: new URLSearchParams(new FormData(form)) })"
    )
    button.click()
    page.goto(page.locator("#revealed").inner_text())
    expect(page.get_by_role("heading")).to_have_text("Welcome, kim")
