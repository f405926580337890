"""A real Gitea, to which real git pushes."""

import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from harness.forges.common import Files, Repository, Status
from harness.servers import ACCOUNT, LOOPBACK, WAIT_LIMIT_SECONDS, call, free_port, running, server_folder, wait_until
from harness.tools import SYSTEM_PATH, TOOLS
from harness.workspaces import Json

PROGRAM = TOOLS / "forges/bin/gitea"
OWNER, STRANGER = "kim", "guest"
# It asks nothing of the internet, and its webhooks may go only to loopback.
SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = {address}
HTTP_PORT = {port}
ROOT_URL = http://{address}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[actions]
ENABLED = false
[log]
LEVEL = Warn
ROOT_PATH = {folder}/logs
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
SKIP_TLS_VERIFY = true
"""


@dataclass
class Gitea:
    url: str
    folder: Path
    tokens: dict[str, str]
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def send(self, method: str, path: str, body: Json | None = None, by: str = OWNER) -> tuple[int, Any]:
        headers = {"Authorization": f"token {self.tokens[by]}", "Content-Type": "application/json"}
        request = Request(f"{self.url}/api/v1/{path}", body and json.dumps(body).encode(), headers, method=method)  # type: ignore[arg-type]
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=WAIT_LIMIT_SECONDS) as answer:
                return answer.status, json.loads(answer.read() or "null")
        except HTTPError as refusal:
            return refusal.code, refusal.read()

    def call(self, method: str, path: str, body: Json | None = None, by: str = OWNER) -> Any:  # noqa: ANN401
        status, answer = self.send(method, path, body, by)
        assert status < 300, f"{method} {path} gave {status}: {answer}"
        return answer

    def is_ready(self) -> bool:
        try:
            return self.send("GET", "version")[0] == 200
        except OSError:
            return False


class GiteaRepository(Repository):
    def __init__(self, gitea: Gitea, files: Files, name: str = "infra") -> None:
        self.gitea, self.name = gitea, f"{name}{next(gitea.numbers)}"
        self.identifier, self.path = f"{OWNER}/{self.name}", f"repos/{OWNER}/{self.name}"
        self.client = {"service-provider": "gitea", "http-url": gitea.url, "oauth-token-string": gitea.tokens[OWNER]}
        self.clone = Path(tempfile.mkdtemp(dir=gitea.folder))
        gitea.call("POST", "user/repos", {"name": self.name, "default_branch": "main"})
        self.git("init", "--initial-branch=main")
        self.commit(files)
        self.git("push", self.remote(), "main")
        self.await_branch("main", self.git("rev-parse", "HEAD"))

    def git(self, *words: str) -> str:
        identity = {
            f"GIT_{role}_{part}": "kim@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
        }
        environment = {"PATH": SYSTEM_PATH, "HOME": str(self.clone), "GIT_CONFIG_NOSYSTEM": "1"} | identity
        done = subprocess.run(["git", *words], cwd=self.clone, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def remote(self, by: str = OWNER, owner: str = OWNER) -> str:
        return self.gitea.url.replace("://", f"://{by}:{self.gitea.tokens[by]}@") + f"/{owner}/{self.name}.git"

    def commit(self, files: Files) -> str:
        for name, text in files.items():
            path = self.clone / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", f"--message=Change {' '.join(list(files)[:3])}")
        return self.git("rev-parse", "HEAD")

    def check_out(self, branch: str) -> None:
        if branch != "main" and self.git("branch", "--list", branch):
            self.git("checkout", branch)
        else:
            self.git("fetch", self.remote(), "main")
            self.git("checkout", "-B", branch, "FETCH_HEAD")

    def await_branch(self, branch: str, sha: str, owner: str = OWNER) -> None:
        """Gitea takes in a push after git has ended."""

        def is_there() -> bool:
            status, answer = self.gitea.send("GET", f"repos/{owner}/{self.name}/branches/{branch}")
            is_empty = status != 200 or self.gitea.call("GET", f"repos/{owner}/{self.name}")["empty"]
            return not is_empty and answer["commit"]["id"] == sha

        wait_until(is_there, f"the branch {branch}")

    def push(self, branch: str, files: Files) -> str:
        self.check_out(branch)
        sha = self.commit(files)
        self.git("push", self.remote(), branch)
        self.await_branch(branch, sha)
        return sha

    def open(self, branch: str, by: str = OWNER) -> int:
        asked = {"head": branch, "base": "main", "title": f"Merge {branch}"}
        return int(self.gitea.call("POST", f"{self.path}/pulls", asked, by)["number"])

    def open_from_fork(self, files: Files) -> tuple[int, str]:
        self.gitea.call("POST", f"{self.path}/forks", {"name": self.name}, STRANGER)
        self.check_out("forked")
        sha = self.push_to_fork(files)
        return self.open(f"{STRANGER}:forked", STRANGER), sha

    def push_to_fork(self, files: Files) -> str:
        sha = self.commit(files)
        self.git("push", self.remote(STRANGER, STRANGER), "forked")
        self.await_branch("forked", sha, STRANGER)
        return sha

    def open_without_fork(self, files: Files) -> str:
        """As anyone who may read can, by a push to `refs/for`."""
        self.check_out("proposed")
        sha = self.commit(files)
        self.git("push", self.remote(STRANGER), "HEAD:refs/for/main/proposed")
        return sha

    def merge(self, number: int) -> str:
        # Gitea refuses while it looks for conflicts.
        wait_until(
            lambda: self.gitea.send("POST", f"{self.path}/pulls/{number}/merge", {"Do": "merge"})[0] == 200, "the merge"
        )
        return str(self.gitea.call("GET", f"{self.path}/pulls/{number}")["merge_commit_sha"])

    def tag(self, name: str) -> None:
        self.check_out("main")
        self.git("tag", "--annotate", "--message=A release", name)
        self.git("push", self.remote(), name)

    def comments(self, number: int) -> list[str]:
        return [comment["body"] for comment in self.gitea.call("GET", f"{self.path}/issues/{number}/comments")]

    def status(self, sha: str, name: str) -> Status | None:
        code, answer = self.gitea.send("GET", f"{self.path}/commits/{sha}/status")
        for status in (answer["statuses"] or []) if code == 200 else []:
            if status["context"] == name:
                return Status(status["status"], status["description"], status["target_url"])
        return None

    def webhooks(self) -> list[str]:
        return [hook["config"]["url"] for hook in self.gitea.call("GET", f"{self.path}/hooks")]


@contextmanager
def start() -> Iterator[Gitea]:
    with server_folder() as folder:
        port, settings = free_port(), folder / "app.ini"
        settings.write_text(SETTINGS.format(folder=folder, address=LOOPBACK, port=port))
        # Gitea adds its own secrets to the file.
        settings.chmod(0o666)
        command, environment = (PROGRAM, f"--config={settings}"), {"HOME": str(folder), "USER": ACCOUNT.pw_name}
        call(*command, "migrate", folder=folder, environment=environment)
        tokens = {}
        for name in (OWNER, STRANGER):
            account = (f"--username={name}", f"--email={name}@example.com", "--random-password")
            flags = ("--access-token", "--must-change-password=false")
            printed = call(
                *command, "admin", "user", "create", *account, *flags, folder=folder, environment=environment
            )
            tokens[name] = printed.split("Access token was successfully created... ")[1].split()[0]
        gitea = Gitea(f"http://{LOOPBACK}:{port}", folder, tokens)
        with running(*command, "web", folder=folder, is_ready=gitea.is_ready, environment=environment):
            yield gitea
