"""An organization with many workspaces, and the requests of one of its teams."""

import json
import random
import ssl
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

from harness.workspaces import ADMIN_TOKEN, ORGANIZATION, Json, Server, document

PROJECTS = 50
ACTIVE_WORKSPACES = 40
SERVICES = ("billing", "network", "search", "storage", "identity", "metrics", "gateway", "mail", "ledger", "queue")
STAGES = ("dev", "test", "staging", "prod")
OWN = f"organizations/{ORGANIZATION}"

Request = tuple[str, str, Json | None]


class Load:
    """The team may write in every second project. Some workspaces have variables, states and runs."""

    def __init__(self, server: Server, count: int, connections: int) -> None:
        self.server, self.connections, api = server, connections, server.api
        self.projects = [api.create(f"{OWN}/projects", {"name": f"project {number}"}) for number in range(PROJECTS)]
        team = api.create(f"{OWN}/teams", {"name": "developers"})
        for project in self.projects[::2]:
            api.create("team-projects", {"access": "write"}, team=team, project=project)
        self.token = api.call("POST", f"teams/{team}/authentication-token")["attributes"]["token"]
        # No agent serves the pool, so that only the API is measured.
        self.pool = api.create(f"{OWN}/agent-pools", {"name": "idle"})
        with ThreadPoolExecutor() as threads:
            created = list(threads.map(self.fill, range(PROJECTS), [count] * PROJECTS))
        visible = [workspace for in_project in created[::2] for workspace in in_project]
        pick = random.Random(0).choice
        active, variables, runs = [id for id, _ in random.Random(0).sample(visible, ACTIVE_WORKSPACES)], [], []
        for workspace in active:
            api.call("POST", f"workspaces/{workspace}/actions/lock")
            api.push_state(workspace, 1)
            api.call("POST", f"workspaces/{workspace}/actions/unlock")
            api.upload(workspace, {"main.tf": ""})
            for number in range(10):
                variables.append(f"workspaces/{workspace}/vars/{api.variable(workspace, f'name_{number}', 'value')}")
                runs.append(api.create("runs", workspace=workspace))

        def get(path: Callable[[], str]) -> Callable[[], Request]:
            return lambda: ("GET", path(), None)

        listing, pages = f"{OWN}/workspaces?", range(1, len(visible) // 20 + 1)
        upload = document({"auto-queue-runs": False, "speculative": True})
        self.kinds: dict[str, tuple[int, Callable[[], Request]]] = {
            "read a workspace by name": (25, get(lambda: f"{OWN}/workspaces/{pick(visible)[1]}")),
            "read a run": (25, get(lambda: f"runs/{pick(runs)}")),
            "read the current state version": (10, get(lambda: f"workspaces/{pick(active)}/current-state-version")),
            "list a workspace's variables": (10, get(lambda: f"workspaces/{pick(active)}/vars")),
            "list a workspace's runs": (10, get(lambda: f"workspaces/{pick(active)}/runs")),
            "list workspaces, any page": (4, get(lambda: f"{listing}page[number]={pick(pages)}")),
            "search workspaces by name": (4, get(lambda: f"{listing}search[name]={pick(SERVICES)}-{pick(STAGES)}")),
            "search workspaces by tag": (2, get(lambda: f"{listing}search[tags]={pick(SERVICES)}")),
            "change a variable": (5, lambda: ("PATCH", pick(variables), document({"value": pick(SERVICES)}))),
            "create a configuration": (
                5,
                lambda: ("POST", f"workspaces/{pick(active)}/configuration-versions", upload),
            ),
        }

    def fill(self, project: int, total: int) -> list[tuple[str, str]]:
        """Creates one project's workspaces, over one connection. Gives their ids and names."""
        context, chance = ssl.create_default_context(cafile=self.server.certificate), random.Random(project)
        created = []
        with closing(HTTPSConnection(self.server.host, context=context)) as connection:
            for number in range(project, total, PROJECTS):
                tags = [chance.choice(SERVICES), chance.choice(STAGES)]
                name = f"{'-'.join(tags)}-{number}"
                settings = {"name": name, "execution_mode": "agent", "agent_pool_id": self.pool}
                body = document(settings, project=self.projects[project])
                body["data"]["relationships"]["tags"] = {"data": [{"attributes": {"name": tag}} for tag in tags]}
                authorization = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
                connection.request("POST", f"/api/v2/{OWN}/workspaces", json.dumps(body).encode(), authorization)
                answer = json.load(connection.getresponse())["data"]
                assert sorted(answer["attributes"]["tag-names"]) == sorted(tags)
                created.append((answer["id"], name))
        return created

    def measure(self, names: list[str], seconds: int) -> tuple[str, str, str]:
        """Requests a second, p50 and p99, with each connection asking again as soon as it has its answer."""
        requests = [make() for share, make in map(self.kinds.__getitem__, names) for _ in range(share * 50)]
        random.Random(0).shuffle(requests)
        lines = (f"{method} /api/v2/{path} {json.dumps(body) if body else ''}\n" for method, path, body in requests)
        file = self.server.folder / "requests"
        file.write_text("".join(lines))
        command = ["wrk", "-t1", f"-c{self.connections}", f"-d{seconds}s", "--timeout=60s"]
        command += [f"--script={Path(__file__).with_name('server_api.lua')}", f"-HAuthorization: Bearer {self.token}"]
        output = subprocess.check_output([*command, f"https://127.0.0.1:{self.server.port}", "--", file], text=True)
        count, failures, median, slow = map(float, output.splitlines()[-1].split())
        assert count > 0, output
        assert not failures, output
        return f"{count / seconds:,.0f}", f"{median / 1000:.1f} ms", f"{slow / 1000:.1f} ms"
