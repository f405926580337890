"""What a test does with a repository, on whichever host."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from harness.servers import wait_until
from harness.workspaces import ORGANIZATION, Api, Json, document

# By path. None deletes the file.
Files = Mapping[str, str | None]


@dataclass
class Status:
    state: str
    description: str
    url: str

    @property
    def revision(self) -> str:
        return self.url.rsplit("/", 1)[1]


class Repository(ABC):
    identifier: str
    # The attributes of an OAuth client that reaches it.
    client: Json

    @abstractmethod
    def push(self, branch: str, files: Files) -> str:
        """Adds a commit, and gives its hash. A new branch starts at `main`."""

    @abstractmethod
    def open(self, branch: str) -> int:
        """A pull request into `main`."""

    @abstractmethod
    def open_from_fork(self, files: Files) -> tuple[int, str]:
        """Gives its number and its commit."""

    @abstractmethod
    def merge(self, number: int) -> str:
        """Gives the new head of `main`."""

    @abstractmethod
    def tag(self, name: str) -> None:
        """At the head of `main`."""

    @abstractmethod
    def comments(self, number: int) -> list[str]: ...

    @abstractmethod
    def status(self, sha: str, name: str) -> Status | None:
        """Its state is one of GitHub's."""

    @abstractmethod
    def webhooks(self) -> list[str]:
        """Their URLs."""

    def connect(self, api: Api) -> Json:
        """Gives a value for `vcs-repo`."""
        client = api.call("POST", f"organizations/{ORGANIZATION}/oauth-clients", document(self.client))
        return {
            "identifier": self.identifier,
            "oauth-token-id": client["relationships"]["oauth-tokens"]["data"][0]["id"],
        }

    def await_status(self, sha: str, phase: str = "plan", waiting: str | None = None) -> Status:
        """One that is no longer pending, or whose description has the words `waiting`."""
        found: list[Status] = []

        def has_come() -> bool:
            status = self.status(sha, f"oxisol/{ORGANIZATION}/{phase}")
            if status and (waiting in status.description if waiting else status.state != "pending"):
                found.append(status)
            return bool(found)

        wait_until(has_come, f"the {phase} status of {sha}")
        return found[0]

    def await_comment(self, number: int, words: str) -> str:
        """The only one that is Oxisol's."""

        def own() -> list[str]:
            return [body for body in self.comments(number) if body.startswith("<!-- oxisol ")]

        try:
            wait_until(lambda: any(words in body for body in own()), f"a comment with {words!r}")
        finally:
            print(*own())
        (body,) = own()
        return body
