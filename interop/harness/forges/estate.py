"""A repository of three root modules, of which `app` reads `network`, and workspaces that follow it."""

from dataclasses import dataclass

from harness.forges.common import Files, Repository
from harness.servers import wait_until
from harness.workspaces import Json, Server

NAMING = 'variable "name" {}\noutput "full" { value = "acme-${var.name}" }\n'
OTHER = 'resource "terraform_data" "other" {}\n'


def network(block: str) -> str:
    return f"""
        module "naming" {{
          source = "../modules/naming"
          name   = "network"
        }}
        resource "terraform_data" "vpc" {{ triggers_replace = [module.naming.full, "{block}"] }}
        output "vpc_id" {{ value = terraform_data.vpc.id }}"""


def files(server: Server) -> Files:
    app = f"""
        variable "upstream" {{ default = "network" }}
        data "terraform_remote_state" "network" {{
          backend = "remote"
          config  = {{ hostname = "{server.host}", organization = "acme", workspaces = {{ name = var.upstream }} }}
        }}
        resource "terraform_data" "server" {{ triggers_replace = data.terraform_remote_state.network.outputs.vpc_id }}
        output "vpc_id" {{ value = terraform_data.server.triggers_replace }}"""
    return {
        "README.md": "Our infrastructure.\n",
        "modules/naming/main.tf": NAMING,
        "network/main.tf": network("10.0.0.0/16"),
        "app/main.tf": app,
        "other/main.tf": OTHER,
    }


@dataclass
class Estate:
    server: Server
    repository: Repository

    def __post_init__(self) -> None:
        self.api, self.link = self.server.api, self.repository.connect(self.server.api)
        self.ids: dict[str, str] = {}

    def add(self, name: str, **attributes: object) -> str:
        """A workspace for the folder of that name, once it has the branch's head."""
        settings: Json = {"working_directory": name, "vcs_repo": self.link} | attributes
        self.ids[name] = workspace = self.api.workspace(name, **settings)
        wait_until(lambda: bool(self.api.call("GET", f"workspaces/{workspace}/configuration-versions")), "a commit")
        return workspace

    def apply_all(self) -> None:
        """From then on, merges are applied with no confirmation."""
        for name in ("network", "app", "other"):
            workspace = self.add(name, auto_apply=True, global_remote_state=True)
            self.api.settle(self.api.create("runs", workspace=workspace), "applied")

    def runs(self, revision: str) -> dict[str, Json]:
        """By the names of their workspaces, in the order in which they were started."""
        names = {workspace: name for name, workspace in self.ids.items()}
        related = self.api.call("GET", f"vcs-revisions/{revision}")["relationships"]["runs"]["data"]
        runs = [self.api.call("GET", f"runs/{run['id']}") for run in related]
        return {
            names[run["relationships"]["workspace"]["data"]["id"]]: run["attributes"] | {"id": run["id"]}
            for run in runs
        }

    def affected_by(self, branch: str, changes: Files) -> list[str]:
        """The workspaces that a new pull request plans."""
        sha = self.repository.push(branch, changes)
        self.repository.open(branch)
        return list(self.runs(self.repository.await_status(sha).revision))
