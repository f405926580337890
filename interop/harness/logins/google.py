"""Google's token services and a machine's metadata, in front of the fake Cloud Storage.

A token for an impersonated account belongs to `CALLER.ACCOUNT`, with any delegates in between.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from harness import gcs, web
from harness.logins.common import Tokens, owner, serving_as
from harness.servers import LOOPBACK, serving

DOMAIN = "cloud.test"


@dataclass
class Google:
    tokens: Tokens
    url: str = ""
    # The same services, as a sovereign cloud.
    universe: str = ""
    token_failures: int = 0
    quota_project: str | None = None


def account_of(token: str) -> str:
    """A service account may sign its own token, which then names it."""
    if not token.startswith("eyJ"):
        return token
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return str(claims["iss"]).partition("@")[0]


def handler(google: Google) -> type[web.Handler]:
    tokens = google.tokens

    class Handler(gcs.handler(lambda token: tokens.admit(account_of(token)))):  # type: ignore[misc]
        def serve(self) -> None:
            if self.route == "/token":
                self.exchange(dict(parse_qsl(self.body().decode())))
            elif self.route == "/subject":
                self.answer(200, {"value": self.headers["Authorization"]})
            elif self.route.endswith(":generateAccessToken"):
                self.impersonate(json.loads(self.body()))
            elif self.route.endswith("/service-accounts/default/token") and self.headers["Metadata-Flavor"]:
                self.grant("attached")
            elif self.route.startswith("/computeMetadata/"):
                self.answer(404, b"", {"Metadata-Flavor": "Google"})
            else:
                google.quota_project = self.headers["X-Goog-User-Project"]
                super().serve()

        do_GET = do_POST = do_DELETE = serve

        def exchange(self, form: dict[str, str]) -> None:
            google.token_failures -= 1
            proof = form.get("subject_token") or form.get("refresh_token") or account_of(form["assertion"])
            if google.token_failures >= 0:
                self.answer(503)
            elif proof == "revoked":
                self.answer(400, {"error": "invalid_grant"})
            else:
                self.grant(proof.strip())

        def grant(self, name: str) -> None:
            kinds = {"token_type": "Bearer", "issued_token_type": "urn:ietf:params:oauth:token-type:access_token"}
            token = {"access_token": tokens.issue(name), "expires_in": tokens.lifetime}
            self.answer(200, kinds | token, {"Metadata-Flavor": "Google"})

        def impersonate(self, asked: dict[str, list[str]]) -> None:
            chain = [owner(account_of(self.headers["Authorization"].removeprefix("Bearer ")))]
            for account in [*(asked.get("delegates") or []), self.route.removeprefix("/v1/")]:
                chain.append(account.removeprefix("projects/-/serviceAccounts/").partition("@")[0])
            self.answer(200, {"accessToken": tokens.issue(".".join(chain)), "expireTime": tokens.expiry_text()})

        def body(self) -> bytes:
            body: bytes = super().body()
            # The token endpoint takes JSON as well as a form.
            if self.route == "/token" and body.startswith(b"{"):
                return urlencode(json.loads(body)).encode()
            return body

    return Handler


@contextmanager
def start(tokens: Tokens) -> Iterator[Google]:
    google = Google(tokens)
    services = handler(google)
    hosts = [f"{service}.{DOMAIN}" for service in ("storage", "iamcredentials")]
    with serving(services) as port, serving_as(services, tokens.project, *hosts) as secure_port:
        google.url = f"http://{LOOPBACK}:{port}"
        google.universe = f"{DOMAIN}:{secure_port}"
        # Google's library for Rust would send even requests for loopback to the proxy.
        tokens.project.environment |= {"GCE_METADATA_HOST": f"{LOOPBACK}:{port}", "NO_PROXY": LOOPBACK}
        yield google
