"""The pages about people, and the audit log, in Chromium and on both databases."""

import re

import pytest
from playwright.sync_api import Browser, Page, expect

from harness.browser import PASSWORD, barriers, create, follow, photograph, submit, tab
from harness.workspaces import Api, Server


def check(page: Page, name: str) -> None:
    photograph(page, name)
    assert barriers(page) == []


@pytest.mark.parametrize("stopped_server", ["sqlite", "postgres"], indirect=True)
def test_a_leaver_is_removed_and_the_log_tells_of_it(browser: Browser, page: Page, server: Server) -> None:
    workspace = server.api.workspace("shop")
    server.api.call("POST", f"workspaces/{workspace}/actions/lock")
    page.goto("/admin/users")
    create(page, "New user", "Create user", {"Username": "bob", "Email address": "bob@acme.test"})
    invitation = page.locator("#revealed").inner_text()
    page.goto("/app/acme/teams")
    follow(page, "owners")
    for owner in ("ada", "bob"):
        submit(page, "Add member", {"Username": owner})

    with tab(browser, server) as bob:
        bob.goto(invitation)
        submit(bob, "Set the password", {"Password": PASSWORD, "The password again": PASSWORD})
        bob.goto("/app/acme/settings")
        submit(bob, "Create token", {"What the token is for": "Nightly"})
        made = Api(server.url, server.certificate, bob.locator("#revealed").inner_text())
        bob.goto("/app/settings/tokens")
        submit(bob, "Create token", {"What the token is for": "Laptop"})
        own = Api(server.url, server.certificate, bob.locator("#revealed").inner_text())
    run = own.start_run(workspace, {"main.tf": ""})

    page.goto("/admin/users")
    follow(page, "bob")
    check(page, "admin-user")
    page.goto("/app/acme/people")
    check(page, "people")
    follow(page, "bob")
    for words in ("Everything", "Laptop", "Nightly", run):
        expect(page.locator("main")).to_contain_text(words)
    check(page, "person")
    submit(page, "Remove bob")
    assert [api.send("GET", "organizations/acme")[0] for api in (made, own)] == [401, 404]
    server.api.settle(run, "discarded")

    follow(page, "Audit log")
    check(page, "audit")
    submit(page, "Search", {"Person": "ada", "Object": "bob", "From": "2020-01-01"})
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"member: bob \(removed\)"), re.compile("member: bob")])
