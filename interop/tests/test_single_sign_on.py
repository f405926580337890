"""Signing in to the workspace server at an OpenID Connect provider, `oidc-provider-mock`."""

import json
from collections.abc import Iterator
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import Browser, Page, expect

from harness.browser import follow, tab
from harness.workspaces import Server

PEOPLE = {
    "invited": {"email": "Kim@partner.test", "email_verified": True},
    "colleague": {"email": "lee@acme.test", "email_verified": True},
    "unverified": {"email": "max@acme.test", "email_verified": False},
    "outsider": {"email": "eve@elsewhere.test", "email_verified": True},
}


@pytest.fixture
def server(stopped_server: Server, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread(require_nonce=True) as provider:
        issuer = f"http://localhost:{provider.server_port}"
        for subject, claims in PEOPLE.items():
            body, headers = json.dumps(claims).encode(), {"Content-Type": "application/json"}
            build_opener(ProxyHandler({})).open(Request(f"{issuer}/users/{subject}", body, headers, method="PUT"))
        stopped_server.environment["OXISOL_OIDC_CLIENT_SECRET"] = "the-clients-secret"
        with stopped_server.running(f"-oidc-issuer={issuer}", "-oidc-client-id=oxisol", "-oidc-domain=acme.test"):
            yield stopped_server


def sign_in(page: Page, subject: str) -> None:
    page.goto("/app/settings/password")
    follow(page, "Use single sign-on")
    page.locator("input[name=sub]").fill(subject)
    page.get_by_role("button", name="Authorize").click()


def test_only_a_verified_address_that_is_invited_or_welcome_gets_in(browser: Browser, server: Server) -> None:
    server.api.create("admin/users", {"username": "kim", "email": "kim@partner.test"})
    for subject, name in [("invited", "kim"), ("colleague", "lee"), ("unverified", None), ("outsider", None)]:
        with tab(browser, server) as page:
            sign_in(page, subject)
            if name:
                expect(page.get_by_role("navigation", name="Account")).to_contain_text(name)
                expect(page.locator("main")).to_contain_text("You use single sign-on")
            else:
                expect(page.get_by_role("alert")).to_contain_text("You have no account here")


def test_an_answer_counts_only_in_the_browser_that_asked(browser: Browser, server: Server) -> None:
    with tab(browser, server) as page, tab(browser, server) as other:
        with page.expect_request("**/sign-in/oidc/callback*") as answer:
            sign_in(page, "colleague")
        other.goto(answer.value.url)
        expect(other.get_by_role("alert")).to_contain_text("started elsewhere")
