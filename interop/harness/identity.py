"""A real OpenID Connect provider: `oidc-provider`, with its own pages for signing in and for consent."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page

from harness.servers import LOOPBACK, is_listening, running, server_folder
from harness.tools import TOOLS

CLIENT_ID = "oxisol"
# OAuth wants these characters encoded twice in a Basic header.
CLIENT_SECRET = "the client's secret: 100% +/="
# A person's login is their address, which is verified unless it begins with `unverified`.
SCRIPT = """
    const [library, host, port, client] = process.argv.slice(1);
    const { default: Provider } = await import(library);
    const findAccount = (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: sub, email_verified: !sub.startsWith("unverified") }),
    });
    const claims = { email: ["email", "email_verified"] };
    const settings = { clients: [JSON.parse(client)], claims, findAccount, pkce: { required: () => true } };
    new Provider(`http://${host}:${port}`, settings).listen(Number(port), host);
"""


def issuer(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


@contextmanager
def start(port: int, redirect: str) -> Iterator[None]:
    client = json.dumps({"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "redirect_uris": [redirect]})
    library = TOOLS / "identity/node_modules/oidc-provider/lib/index.js"
    flags = ["--input-type=module", "--eval", SCRIPT, str(library), LOOPBACK, str(port), client]
    with (
        server_folder() as folder,
        running(TOOLS / "stores/bin/node", *flags, folder=folder, is_ready=lambda: is_listening(port)),
    ):
        yield


def sign_in(page: Page, address: str) -> None:
    """On the provider's pages."""
    page.locator("input[name=login]").fill(address)
    page.locator("input[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
