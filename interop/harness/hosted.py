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
PERMISSIONS = {"can-queue-run": True, "can-queue-apply": True}
# A resource's type, by the start of its id.
TYPES = {
    "apply": "applies",
    "cv": "configuration-versions",
    "org": "entitlement-sets",
    "plan": "plans",
    "polchk": "policy-checks",
    "run": "runs",
    "ws": "workspaces",
}

Json = dict[str, Any]


@dataclass
class Hosted:
    url: str = ""
    # What the run's status is at each look. It stays in the last, and where it waits for an action.
    statuses: list[str] = field(default_factory=list)
    # That of both the plan and the apply.
    phase_status: str = "running"
    # By name: `plan` and `apply` for the logs, and `redacted`.
    files: dict[str, bytes] = field(default_factory=dict)
    # Further answers, by their path under the API's.
    resources: dict[str, object] = field(default_factory=dict)
    permissions: dict[str, bool] = field(default_factory=dict)
    # Each of these paths is first answered with its status.
    hiccups: dict[str, int] = field(default_factory=dict)
    # Each of these paths is first answered with its statuses, and the client is told to ask again at once.
    outages: dict[str, list[int]] = field(default_factory=dict)
    # Further relationships of the run.
    related: dict[str, list[Json]] = field(default_factory=dict)
    posted: list[str] = field(default_factory=list)
    challenge: str = ""

    def run(self) -> Json:
        status = self.statuses[0]
        actions = {path.rsplit("/", 1)[-1] for path in self.posted}
        is_confirmable = status == "policy_checked" and "apply" not in actions
        is_held = status.endswith(("policy_override", "awaiting_decision")) and not actions & {"override", "discard"}
        self.statuses = self.statuses if is_confirmable or is_held else self.statuses[1:] or self.statuses
        related = {
            "workspace": identify("ws-1"),
            "plan": identify("plan-1"),
            "apply": identify("apply-1"),
            "policy-checks": [identify("polchk-1")],
        } | self.related
        allowed = {"is-confirmable": is_confirmable, "is-discardable": is_held}
        attributes = {"status": status, "has-changes": True, "actions": allowed}
        return resource("run-1", attributes) | {"relationships": {name: {"data": it} for name, it in related.items()}}


def identify(identifier: str) -> Json:
    return {"id": identifier, "type": TYPES.get(identifier.split("-")[0], "others")}


def resource(identifier: str, attributes: Json) -> Json:
    return identify(identifier) | {"attributes": attributes}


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
            elif statuses := hosted.outages.get(path):
                status = statuses.pop(0)
                self.answer(status, headers={"X-RateLimit-Reset": "0.001"} if status == 429 else {"Retry-After": "0"})
            elif path == "ping":
                self.answer(204, headers={"TFP-API-Version": "2.6"})
            else:
                hosted.posted += [path] if self.command == "POST" else []
                self.serve(path)

        do_POST = do_GET

        def serve(self, path: str) -> None:
            settings = {"name": "main", "execution-mode": "remote", "terraform-version": "latest"}
            workspace = resource("ws-1", settings | {"permissions": PERMISSIONS | hosted.permissions})
            answers = {
                "account/details": resource("user-1", {"username": "ada"}),
                "organizations/acme/workspaces/main": workspace,
                "workspaces/ws-1": workspace,
                "organizations/acme/entitlement-set": resource("org-1", {"operations": True}),
                "workspaces/ws-1/configuration-versions": resource("cv-1", {"upload-url": f"{store}/upload"}),
                "configuration-versions/cv-1": resource("cv-1", {"status": "uploaded"}),
                "plans/plan-1": resource("plan-1", {"status": hosted.phase_status, "log-read-url": f"{store}/plan"}),
                "applies/apply-1": resource(
                    "apply-1", {"status": hosted.phase_status, "log-read-url": f"{store}/apply"}
                ),
                "runs/run-1/run-events": [],
                "runs/run-1/actions/apply": None,
                "runs/run-1/actions/discard": None,
                "policy-checks/polchk-1/actions/override": resource("polchk-1", {"status": "overridden"}),
                "task-stages/ts-1/actions/override": None,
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
