"""A stand-in for GitLab, from the reference of its REST API."""

import math
from collections.abc import Callable
from urllib.parse import unquote

from harness.forges.common import Files, Status
from harness.forges.stand_in import TOKEN, Answer, Call, Pull, StandIn
from harness.workspaces import Json

# A project is named by its escaped path, or by its id.
BASE = "/api/v4/projects/(?:acme%2Fplatform%2Finfra|1)"
NOTES = rf"{BASE}/merge_requests/(\d+)/notes"
STATES = {"pending": "pending", "running": "pending", "success": "success", "failed": "failure", "canceled": "error"}


class GitLab(StandIn):
    identifier, usual_page_size = "acme/platform/infra", 20

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self.client = {"service-provider": "gitlab_enterprise_edition", "oauth-token-string": TOKEN}

    def routes(self) -> dict[str, Callable[..., Answer]]:
        project = {"id": 1, "path_with_namespace": self.identifier, "default_branch": "main"}
        return {
            f"GET {BASE}": lambda _: (200, project, {}),
            f"GET {BASE}/repository/branches/([^/]+)": self.branch,
            f"GET {BASE}/repository/merge_base": lambda call: (200, {"id": self.merge_base(*call.query["refs[]"])}, {}),
            f"GET {BASE}/repository/tags": self.list_tags,
            rf"GET {BASE}/repository/archive\.tar\.gz": lambda call: (200, self.archive(call.query["sha"][0]), {}),
            f"GET {BASE}/merge_requests": self.list_requests,
            rf"GET {BASE}/merge_requests/(\d+)": lambda _, number: (200, self.show(self.pulls[int(number)]), {}),
            f"GET {NOTES}": self.list_notes,
            f"POST {NOTES}": self.write_note,
            rf"PUT {NOTES}/(\d+)": self.write_note,
            rf"POST {BASE}/statuses/(\w+)": self.add_status,
            f"POST {BASE}/hooks": self.add_hook,
            rf"DELETE {BASE}/hooks/(\d+)": self.remove_hook,
        }

    def refuse(self, call: Call) -> Answer | None:
        if call.token != TOKEN:
            return 401, {"message": "401 Unauthorized"}, {}
        if self.seconds_left() > 0:
            return 429, b"Retry later", {"Retry-After": str(math.ceil(self.seconds_left()))}
        return None

    def sign(self, secret: str, body: bytes) -> dict[str, str]:
        return {"X-Gitlab-Token": secret}

    def branch(self, _: Call, name: str) -> Answer:
        commit = {"id": self.branches[unquote(name)], "message": "A change\n", "author_name": "Kim"}
        return 200, {"name": unquote(name), "commit": commit}, {}

    def list_tags(self, call: Call) -> Answer:
        return self.page(call, [{"name": name, "commit": {"id": sha}} for name, sha in self.tags.items()])

    def show(self, pull: Pull) -> Json:
        return {
            "id": 500 + pull.number,
            "iid": pull.number,
            "project_id": 1,
            "title": f"Merge {pull.branch}",
            "state": "merged" if pull.merge else "opened",
            "author": {"username": "kim"},
            "sha": self.branches[pull.branch],
            "target_branch": pull.base,
            "source_project_id": 2 if pull.is_from_fork else 1,
            "target_project_id": 1,
            "merge_commit_sha": pull.merge,
            "squash_commit_sha": None,
            "updated_at": pull.updated_at.replace("Z", ".000Z"),
        }

    def list_requests(self, call: Call) -> Answer:
        shown = [self.show(pull) for pull in self.pulls.values()]
        return self.page(call, [it for it in shown if call.query.get("state", ["all"])[0] in ("all", it["state"])])

    def list_notes(self, call: Call, number: str) -> Answer:
        notes = reversed(self.pulls[int(number)].comments.items())
        return self.page(call, [{"id": note, "body": body} for note, body in notes])

    def write_note(self, call: Call, number: str, note: str | None = None) -> Answer:
        notes = self.pulls[int(number)].comments
        if note and int(note) not in notes:
            return 404, {"message": "404 Not found"}, {}
        own = int(note or next(self.ids))
        notes[own] = call.body["body"]
        return 200 if note else 201, {"id": own, "body": notes[own]}, {}

    def add_status(self, call: Call, sha: str) -> Answer:
        old, state = self.status(sha, call.body["name"]), STATES.get(call.body["state"])
        if state is None:
            return 400, {"error": "state does not have a valid value"}, {}
        if old and old.state == state == "pending":
            return 400, {"message": "Cannot transition status via :enqueue from :pending"}, {}
        self.statuses[sha, call.body["name"]] = Status(state, call.body["description"], call.body["target_url"])
        return 201, {"id": next(self.ids)}, {}

    def add_hook(self, call: Call) -> Answer:
        if self.refuses_hooks or not call.body.get("merge_requests_events"):
            return 422, {"error": "Invalid url given"}, {}
        number = next(self.ids)
        self.hooks[number] = call.body["url"], call.body["token"]
        return 201, {"id": number}, {}

    def remove_hook(self, _: Call, number: str) -> Answer:
        del self.hooks[int(number)]
        return 204, b"", {}
