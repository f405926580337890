"""A stand-in for HCP Terraform, from its API's reference, where it differs from Oxisol's server: logs are JSON and come
in pieces, downloads are redirected to another origin, requests are throttled, and there are checks after a plan."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from harness import web
from harness.servers import LOOPBACK, serving

TOKEN = "the-hosted-token"
LOG_PIECE = 700

Json = dict[str, Any]


@dataclass
class Hosted:
    url: str = ""
    # What the run's status is at each look. It stays in the last, and in `policy_checked` until it is confirmed.
    statuses: list[str] = field(default_factory=list)
    # By name: `plan` and `apply` for the logs, and `redacted`.
    files: dict[str, bytes] = field(default_factory=dict)
    # Further answers, by their path under the API's.
    resources: dict[str, object] = field(default_factory=dict)
    permissions: dict[str, bool] = field(default_factory=dict)
    # Each of these paths is first answered with its status.
    hiccups: dict[str, int] = field(default_factory=dict)
    posted: list[str] = field(default_factory=list)
    challenge: str = ""

    def run(self) -> Json:
        status = self.statuses[0]
        is_waiting = status == "policy_checked" and "runs/run-1/actions/apply" not in self.posted
        self.statuses = self.statuses if is_waiting else self.statuses[1:] or self.statuses
        related = {"plan": {"id": "plan-1"}, "apply": {"id": "apply-1"}, "policy-checks": [{"id": "polchk-1"}]}
        attributes = {"status": status, "has-changes": True, "actions": {"is-confirmable": is_waiting}}
        return resource("run-1", attributes) | {"relationships": {name: {"data": it} for name, it in related.items()}}


def resource(identifier: str, attributes: Json) -> Json:
    return {"id": identifier, "attributes": attributes}


@contextmanager
def start() -> Iterator[Hosted]:
    hosted = Hosted()

    class Store(web.Handler):
        def do_GET(self) -> None:
            offset, content = int(self.query.get("offset", 0)), hosted.files.get(self.route[1:])
            if self.headers["Authorization"] or content is None:
                self.answer(404)
            else:
                self.answer(200, content[offset : offset + LOG_PIECE] if "offset" in self.query else content)

        def do_PUT(self) -> None:
            self.body()
            self.answer(400 if self.headers["Authorization"] else 200)

    class Api(web.Handler):
        def do_GET(self) -> None:
            path, body = self.route.removeprefix("/api/v2/"), self.body()
            if path == "/authorize":
                hosted.challenge = self.query["code_challenge"]
                answer = urlencode({"state": self.query["state"], "code": "the-code"})
                self.answer(302, headers={"Location": f"{self.query['redirect_uri']}?{answer}"})
            elif path == "/token":
                form = dict(parse_qsl(body.decode()))
                proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
                is_right = (form["code"], proof.decode()) == ("the-code", hosted.challenge)
                self.answer(200 if is_right else 400, {"access_token": TOKEN})
            elif self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.answer(401, {"errors": [{"title": "unauthorized"}]})
            elif status := hosted.hiccups.pop(path, None):
                self.answer(status)
            else:
                hosted.posted += [path] if self.command == "POST" else []
                self.serve(path)

        do_POST = do_GET

        def serve(self, path: str) -> None:
            answers = {
                "account/details": resource("user-1", {"username": "ada"}),
                "organizations/acme/workspaces/main": resource(
                    "ws-1", {"name": "main", "permissions": hosted.permissions}
                ),
                "workspaces/ws-1/configuration-versions": resource("cv-1", {"upload-url": f"{store}/upload"}),
                "configuration-versions/cv-1": resource("cv-1", {"status": "uploaded"}),
                "plans/plan-1": resource("plan-1", {"log-read-url": f"{store}/plan"}),
                "applies/apply-1": resource("apply-1", {"log-read-url": f"{store}/apply"}),
                "runs/run-1/actions/apply": None,
            } | hosted.resources
            if path in ("runs", "runs/run-1"):
                self.answer(200, {"data": hosted.run()})
            elif path == "plans/plan-1/json-output-redacted":
                self.answer(307, headers={"Location": f"{store}/redacted"})
            elif path == "policy-checks/polchk-1/output":
                self.answer(200, b"Policy 1: tags-are-set")
            else:
                self.answer(200 if path in answers else 404, {"data": answers.get(path)})

    with serving(Store) as store_port, serving(Api) as port:
        store, hosted.url = f"http://{LOOPBACK}:{store_port}", f"http://{LOOPBACK}:{port}"
        yield hosted
