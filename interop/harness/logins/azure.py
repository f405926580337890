"""A cloud's metadata, Entra ID, CI systems' tokens, managed identities, the resource manager and one blob, on one port.

A token belongs to `CLIENT.PROOF`. A storage key that was looked up shows as `key-of-OWNER-in-SUBSCRIPTION`.
"""

import base64
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness import web
from harness.logins.common import Tokens, owner, serving_as
from harness.servers import LOOPBACK, serving

ACCOUNT, DOMAIN, TENANT = "testing", "storage.test", "11111111-1111-1111-1111-111111111111"
SUBSCRIPTION = "22222222-2222-2222-2222-222222222222"

CLI = f"""#!{sys.executable}
import json, sys
account = {{"id": "{SUBSCRIPTION}", "tenantId": "{TENANT}", "isDefault": True, "user": {{"name": "u", "type": "user"}}}}
token = {{"accessToken": "cli", "subscription": account["id"], "tenant": account["tenantId"], "tokenType": "Bearer"}}
token["expiresOn"] = "2999-01-01 00:00:00.000000"
answers = {{"version": {{"azure-cli": "2.45.0"}}, "show": account, "list": [account], "get-access-token": token}}
print(json.dumps(next(answers[word] for word in sys.argv if word in answers)))
"""


@dataclass
class Azure:
    tokens: Tokens
    # With TLS, and without.
    host: str = ""
    url: str = ""
    # The certificate that the application has registered.
    certificate: x509.Certificate | None = None
    # An assertion is then accepted only once.
    assertions_expire: bool = False
    assertions: set[str] = field(default_factory=set)
    key_holder: str = ""
    blob: bytes | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    lease: str | None = None

    def proof_in(self, assertion: str, url: str) -> str:
        """Checks an assertion that a certificate signed. Any other stands for itself."""
        if not assertion.startswith("eyJ"):
            return assertion
        header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in assertion.split("."))
        assert self.certificate
        key = self.certificate.public_key()
        assert isinstance(key, rsa.RSAPublicKey)
        key.verify(signature, assertion.rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
        thumbprint = json.loads(header).get("x5t") or json.loads(header)["kid"]
        assert base64.urlsafe_b64decode(thumbprint + "==") == self.certificate.fingerprint(hashes.SHA1())
        assert json.loads(claims)["aud"] == url
        return "certificate"


def handler(azure: Azure) -> type[web.Handler]:
    tokens = azure.tokens

    class Handler(web.Handler):
        def serve(self) -> None:
            body = self.body()
            bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
            if self.route.startswith("/states"):
                self.store(body, bearer)
            elif self.route == "/metadata/endpoints":
                self.describe_cloud()
            elif self.route == f"/{TENANT}/oauth2/v2.0/token":
                self.exchange(dict(parse_qsl(body.decode())))
            elif self.route == "/github":
                self.answer(200, {"value": f"github-{bearer}"})
            elif self.route == "/pipelines" and self.command == "POST":
                self.answer(200, {"oidcToken": f"{self.query['serviceConnectionId']}-{bearer}"})
            elif self.route in ("/machine", "/cloud-shell") and self.headers["Metadata"] == "true":
                self.grant(f"{self.query.get('client_id', 'system')}.{self.route[1:]}")
            elif self.route == "/app-service":
                self.grant(f"{self.query.get('client_id', 'system')}.{self.headers['X-Identity-Header']}")
            elif self.route.endswith("/listKeys"):
                azure.key_holder = f"key-of-{owner(bearer)}-in-{self.route.split('/')[2]}"
                self.answer(200, {"keys": [{"keyName": "key1", "permissions": "Full", "value": "a2V5"}]})
            elif self.route.endswith(f"/storageAccounts/{ACCOUNT}"):
                blobs = {"blob": f"https://{azure.host.replace(LOOPBACK, f'{ACCOUNT}.blob.{DOMAIN}')}/"}
                self.answer(200, {"name": ACCOUNT, "kind": "StorageV2", "properties": {"primaryEndpoints": blobs}})
            else:
                self.answer(404)

        do_GET = do_HEAD = do_PUT = do_POST = serve

        def describe_cloud(self) -> None:
            url = f"https://{azure.host}"
            sign_in = {"loginEndpoint": url, "audiences": [url], "tenant": "common", "identityProvider": "AAD"}
            cloud = {"name": "test", "resourceManager": url, "microsoftGraphResourceId": url, "authentication": sign_in}
            self.answer(200, cloud | {"suffixes": {"storage": azure.host.replace(LOOPBACK, DOMAIN)}})

        def exchange(self, form: dict[str, str]) -> None:
            url = f"https://{azure.host}{self.route}"
            proof = form.get("client_secret") or azure.proof_in(form["client_assertion"], url)
            if proof == "revoked" or (azure.assertions_expire and proof in azure.assertions):
                description = "AADSTS700024: It is no longer valid.\r\nTrace ID: 1"
                return self.answer(401, {"error": "invalid_client", "error_description": description})
            azure.assertions.add(proof)
            self.grant(f"{form['client_id']}.{proof}")

        def grant(self, name: str) -> None:
            token = {"access_token": tokens.issue(name), "token_type": "Bearer", "resource": "storage"}
            self.answer(200, token | {"expires_in": tokens.lifetime, "expires_on": str(tokens.expiry())})

        def store(self, body: bytes, bearer: str) -> None:
            if bearer.startswith("SharedKey"):
                bearer = azure.key_holder or "key"
            if not tokens.admit(self.query.get("sig", bearer)):
                self.answer(401, b"", {"x-ms-error-code": "InvalidAuthenticationInfo"})
            elif self.query.get("comp") == "list":
                self.answer(200, b"<EnumerationResults><Blobs/></EnumerationResults>", {"Content-Type": "text/xml"})
            elif self.query.get("comp") == "lease":
                self.change_lease()
            elif self.command == "PUT":
                azure.metadata = {name: it for name, it in self.headers.items() if name.lower().startswith("x-ms-meta")}
                if "comp" not in self.query:
                    azure.blob = body
                self.answer(200 if "comp" in self.query else 201)
            elif azure.blob is None:
                self.answer(404, b"", {"x-ms-error-code": "BlobNotFound"})
            else:
                status = {"x-ms-lease-status": "locked" if azure.lease else "unlocked"}
                self.answer(200, azure.blob if self.command == "GET" else b"", azure.metadata | status)

        def change_lease(self) -> None:
            if self.headers["x-ms-lease-action"] == "release":
                azure.lease = None
                self.answer(200)
            elif azure.lease:
                self.answer(409, b"", {"x-ms-error-code": "LeaseAlreadyPresent"})
            else:
                azure.lease = self.headers["x-ms-proposed-lease-id"]
                self.answer(201, b"", {"x-ms-lease-id": azure.lease})

    return Handler


@contextmanager
def start(tokens: Tokens) -> Iterator[Azure]:
    """Also puts an Azure CLI on the project's path, in a release whose answers have no `expires_on`."""
    azure = Azure(tokens)
    project = tokens.project
    project.write(CLI, "../bin/az")
    (project.folder / "../bin/az").chmod(0o755)
    project.environment["PATH"] = f"{project.folder.parent}/bin:{project.environment['PATH']}"
    services = handler(azure)
    with serving(services) as port, serving_as(services, project, f"{ACCOUNT}.blob.{DOMAIN}") as secure_port:
        azure.url = f"http://{LOOPBACK}:{port}"
        azure.host = f"{LOOPBACK}:{secure_port}"
        yield azure
