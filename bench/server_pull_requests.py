"""How long a pull request waits for its plan, on a real Gitea."""

import time

import harness.forges.gitea
from harness.forges.estate import Estate
from harness.forges.gitea import GiteaRepository
from harness.servers import WAIT_LIMIT_SECONDS
from harness.tools import REPOSITORY
from harness.workspaces import Server

# Longer than the server's pause between two edits of a comment, as between a person's pushes.
PAUSE_SECONDS = 6


def root(server: Server, number: int) -> str:
    """Nine in ten read the first of their ten, and all call one module."""
    text = 'module "loops" { source = "../../modules/loops" }\n'
    if number % 10:
        place = f'hostname = "{server.host}", organization = "acme", workspaces = {{ name = "r{number // 10 * 10}" }}'
        text += f'data "terraform_remote_state" "first" {{\nbackend = "remote"\nconfig = {{ {place} }}\n}}\n'
    return text


def time_comments(server: Server, count: int, repeats: int) -> list[float]:
    """From the end of `git push` until the comment shows that commit's plan. Each push changes one root."""
    files = {f"roots/r{number}/main.tf": root(server, number) for number in range(count)}
    files["modules/loops/main.tf"] = (REPOSITORY / "examples/nested-loops/main.tf").read_text()
    with harness.forges.gitea.start() as gitea:
        repository = GiteaRepository(gitea, files)
        acme = Estate(server, repository)
        for number in range(count):
            acme.add(f"r{number}", working_directory=f"roots/r{number}", global_remote_state=True)
        server.api.settle(server.api.create("runs", {"auto_apply": True}, workspace=acme.ids["r0"]), "applied")
        repository.push("change", {"roots/r1/extra.tf": ""})
        pull_request, times = repository.open("change"), []
        for repeat in range(repeats):
            time.sleep(PAUSE_SECONDS)
            sha = repository.commit({"roots/r1/extra.tf": f'resource "terraform_data" "number_{repeat}" {{}}\n'})
            repository.git("push", repository.remote(), "change")
            pushed = time.perf_counter()
            while not any(sha[:7] in it and "in 1 workspace" in it for it in repository.comments(pull_request)):
                assert time.perf_counter() - pushed < WAIT_LIMIT_SECONDS, repository.comments(pull_request)
                time.sleep(0.02)
            times.append(time.perf_counter() - pushed)
        return times
