"""A stand-in for GitHub Enterprise Server, from the reference of GitHub's REST API."""

import base64
import datetime
import hashlib
import hmac
import json
import math
import time
from collections.abc import Callable
from urllib.parse import unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness.forges.common import Files, Status
from harness.forges.stand_in import TOKEN, Answer, Call, Pull, StandIn
from harness.workspaces import Json

BASE = "/api/v3/repos/acme/infra"
APP_ID = "4711"
LONGEST_COMMENT, LONGEST_DESCRIPTION = 65_536, 140
INVALID: Answer = (422, {"message": "Validation Failed"}, {})


class GitHub(StandIn):
    identifier, usual_page_size = "acme/infra", 30

    def __init__(self, files: Files, is_app: bool = False) -> None:
        super().__init__(files)
        self.client = {"service-provider": "github_enterprise", "oauth-token-string": TOKEN}
        self.tokens = {TOKEN}
        if is_app:
            self.key, self.tokens = rsa.generate_private_key(65537, 2048), set()
            form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
            pem = self.key.private_bytes(*form, serialization.NoEncryption()).decode()
            self.client = {"service-provider": "github_enterprise", "key": APP_ID, "private-key": pem}

    def routes(self) -> dict[str, Callable[..., Answer]]:
        return {
            f"GET {BASE}": self.describe,
            f"GET {BASE}/installation": lambda _: (200, {"id": 7}, {}),
            "POST /api/v3/app/installations/7/access_tokens": self.add_token,
            f"GET {BASE}/branches/(.+)": self.branch,
            rf"GET {BASE}/compare/(\w+)\.\.\.(\w+)": self.compare,
            f"GET {BASE}/tags": self.list_tags,
            rf"GET {BASE}/tarball/(\w+)": lambda _, sha: (302, b"", {"Location": f"{self.downloads_url}/{sha}"}),
            f"GET {BASE}/pulls": lambda call: self.page(
                call, [self.show(it) for it in self.pulls.values() if not it.merge]
            ),
            rf"GET {BASE}/pulls/(\d+)": lambda _, number: (200, self.show(self.pulls[int(number)]), {}),
            rf"GET {BASE}/issues/(\d+)/comments": self.list_comments,
            rf"POST {BASE}/issues/(\d+)/comments": lambda call, number: self.write(
                call, self.pulls[int(number)], next(self.ids)
            ),
            rf"PATCH {BASE}/issues/comments/(\d+)": self.edit_comment,
            rf"POST {BASE}/statuses/(\w+)": self.add_status,
            f"POST {BASE}/hooks": self.add_hook,
            rf"DELETE {BASE}/hooks/(\d+)": self.remove_hook,
        }

    def refuse(self, call: Call) -> Answer | None:
        is_for_app = call.path.endswith(("/installation", "/access_tokens"))
        if not (self.is_proof_of_app(call.token) if is_for_app else call.token in self.tokens):
            return 401, {"message": "Bad credentials"}, {}
        if self.seconds_left() > 0:
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(math.ceil(self.limited_until))}
            return 403, {"message": "API rate limit exceeded"}, headers
        return None

    def is_proof_of_app(self, token: str) -> bool:
        signed, _, signature = token.rpartition(".")
        try:
            proof = base64.urlsafe_b64decode(signature + "==")
            self.key.public_key().verify(proof, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            return False
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        return bool(str(claims["iss"]) == APP_ID and claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600)

    def sign(self, secret: str, body: bytes) -> dict[str, str]:
        return {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"}

    def add_token(self, _: Call) -> Answer:
        token, end = f"ghs_{next(self.ids)}", datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
        self.tokens.add(token)
        return 201, {"token": token, "expires_at": end.strftime("%FT%TZ")}, {}

    def describe(self, _: Call) -> Answer:
        return 200, {"id": 1, "full_name": self.identifier, "default_branch": "main", "url": self.url + BASE}, {}

    def branch(self, _: Call, name: str) -> Answer:
        text = {"message": "A change\n\nIts reason.", "author": {"name": "Kim"}}
        return 200, {"name": name, "commit": {"sha": self.branches[unquote(name)], "commit": text, "author": None}}, {}

    def compare(self, _: Call, base: str, head: str) -> Answer:
        return 200, {"merge_base_commit": {"sha": self.merge_base(base, head)}, "commits": []}, {}

    def list_tags(self, call: Call) -> Answer:
        return self.page(call, [{"name": name, "commit": {"sha": sha}} for name, sha in self.tags.items()])

    def show(self, pull: Pull) -> Json:
        return {
            "number": pull.number,
            "url": f"{self.url}{BASE}/pulls/{pull.number}",
            "issue_url": f"{self.url}{BASE}/issues/{pull.number}",
            "title": f"Merge {pull.branch}",
            "state": "closed" if pull.merge else "open",
            "user": {"login": "kim"},
            "head": {
                "ref": pull.branch,
                "sha": self.branches[pull.branch],
                "repo": {"id": 2 if pull.is_from_fork else 1},
            },
            "base": {"ref": pull.base, "sha": self.branches["main"], "repo": {"id": 1}},
            "merged_at": pull.updated_at if pull.merge else None,
            # An open one has the commit of a test merge here.
            "merge_commit_sha": pull.merge or "f" * 40,
            "updated_at": pull.updated_at,
        }

    def show_comment(self, number: int, body: str) -> Json:
        return {"id": number, "body": body, "url": f"{self.url}{BASE}/issues/comments/{number}"}

    def list_comments(self, call: Call, number: str) -> Answer:
        return self.page(call, [self.show_comment(*it) for it in self.pulls[int(number)].comments.items()])

    def edit_comment(self, call: Call, number: str) -> Answer:
        by_comment = {comment: pull for pull in self.pulls.values() for comment in pull.comments}
        return self.write(call, by_comment[int(number)], int(number))

    def write(self, call: Call, pull: Pull, number: int) -> Answer:
        if len(call.body["body"]) > LONGEST_COMMENT:
            return INVALID
        pull.comments[number] = call.body["body"]
        return 201 if call.method == "POST" else 200, self.show_comment(number, call.body["body"]), {}

    def add_status(self, call: Call, sha: str) -> Answer:
        status = Status(call.body["state"], call.body["description"], call.body["target_url"])
        if len(status.description) > LONGEST_DESCRIPTION or status.state not in {
            "error",
            "failure",
            "pending",
            "success",
        }:
            return INVALID
        self.statuses[sha, call.body["context"]] = status
        return 201, {"id": next(self.ids)}, {}

    def add_hook(self, call: Call) -> Answer:
        if self.refuses_hooks or not {"push", "pull_request"} <= set(call.body["events"]):
            return INVALID
        number = next(self.ids)
        self.hooks[number] = call.body["config"]["url"], call.body["config"]["secret"]
        return 201, {"id": number, "url": f"{self.url}{BASE}/hooks/{number}"}, {}

    def remove_hook(self, _: Call, number: str) -> Answer:
        del self.hooks[int(number)]
        return 204, b"", {}
