"""Signing in to the workspace server at a real OpenID Connect provider."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect

from harness import identity
from harness.browser import PASSWORD, barriers, follow, photograph, submit, tab
from harness.servers import free_port
from harness.workspaces import Server


@pytest.fixture
def provider_port() -> int:
    return free_port()


@pytest.fixture
def server(stopped_server: Server, provider_port: int) -> Iterator[Server]:
    stopped_server.environment["OXISOL_OIDC_CLIENT_SECRET"] = identity.CLIENT_SECRET
    flags = [f"-oidc-issuer={identity.issuer(provider_port)}", f"-oidc-client-id={identity.CLIENT_ID}"]
    with stopped_server.running(*flags, "-oidc-domain=acme.test"):
        yield stopped_server


@pytest.fixture
def provider(server: Server, provider_port: int) -> Iterator[None]:
    with identity.start(provider_port, f"{server.url}/sign-in/oidc/callback"):
        yield


def start_signing_in(page: Page) -> None:
    page.goto("/app/settings/password")
    follow(page, "Use single sign-on")


def sign_in(page: Page, address: str) -> None:
    start_signing_in(page)
    identity.sign_in(page, address)


def is_signed_in(page: Page, name: str) -> None:
    expect(page.get_by_role("navigation", name="Account")).to_contain_text(name)


@pytest.mark.usefixtures("provider")
def test_only_a_verified_address_that_is_invited_or_welcome_gets_in(browser: Browser, server: Server) -> None:
    server.api.create("admin/users", {"username": "kim", "email": "kim@partner.test"})
    people = {"Kim@partner.test": "kim", "lee@acme.test": "lee", "unverified@acme.test": "", "eve@elsewhere.test": ""}
    for address, name in people.items():
        with tab(browser, server) as page:
            sign_in(page, address)
            if name:
                is_signed_in(page, name)
                expect(page.locator("main")).to_contain_text("You use single sign-on")
            else:
                expect(page.locator("main")).to_contain_text("ask an administrator for an invitation link")
                expect(page.get_by_role("navigation", name="Account")).to_have_count(0)


@pytest.mark.usefixtures("provider")
def test_a_password_links_an_account_once(page: Page, browser: Browser, server: Server) -> None:
    submit(page, "Sign out")
    sign_in(page, "ada@partner.test")
    expect(page.get_by_role("heading")).to_have_text("Link your account")
    photograph(page, "sign-in-link")
    assert barriers(page) == []
    submit(page, "Link and sign in", {"Username": "ada", "Password": "not her password"})
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    submit(page, "Link and sign in", {"Password": PASSWORD})
    expect(page.get_by_role("heading")).to_have_text("Password")
    with tab(browser, server) as later:
        sign_in(later, "ada@partner.test")
        is_signed_in(later, "ada")


@pytest.mark.usefixtures("provider")
def test_an_answer_counts_only_in_the_browser_that_asked_in_any_of_its_tabs(browser: Browser, server: Server) -> None:
    with tab(browser, server) as page, tab(browser, server) as other:
        start_signing_in(page)
        start_signing_in(page.context.new_page())
        with page.expect_request("**/sign-in/oidc/callback*") as answer:
            identity.sign_in(page, "lee@acme.test")
        is_signed_in(page, "lee")
        other.goto(answer.value.url)
        expect(other.get_by_role("alert")).to_contain_text("started elsewhere")


def test_an_outage_of_the_provider_is_named(browser: Browser, server: Server) -> None:
    with tab(browser, server) as page:
        start_signing_in(page)
        expect(page.get_by_role("alert")).to_contain_text("The identity provider cannot be reached")
