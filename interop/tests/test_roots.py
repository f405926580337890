"""Root modules that were applied together have ordinary states, also after `kill -9`."""

import json
import os
import random
import re
import shutil
import signal
import time

from harness.project import Project
from harness.tools import REPOSITORY, Engine

KILLS = int(os.environ.get("OXISOL_KILLS", "20"))
SEED = int(os.environ.get("OXISOL_KILL_SEED", "1"))

# Each root module, and the one that it reads.
UPSTREAM = {"a": None, "b": None, "c": "a", "d": "a", "e": "c"}
INSTANCES = 30
CREATED = re.compile(r"^\[(\w)\] terraform_data\.it\[(\d+)\]: Creation complete .*\[id=(\S+)\]$", re.M)


def test_each_peer_agrees_with_every_root_of_the_example(project: Project) -> None:
    shutil.copytree(REPOSITORY / "examples/many-roots", project.folder, dirs_exist_ok=True)
    project.apply("-recursive")
    for root in ["network", "app", "dns"]:
        for engine in [Engine.TERRAFORM, Engine.TOFU]:
            project.run(f"-chdir={root}", "init", by=engine)
            project.run(f"-chdir={root}", "plan", "-detailed-exitcode", by=engine)

    changed = "-var=block=10.1.0.0/16"
    planned = project.run("plan", "-recursive", "-no-color", "-detailed-exitcode", changed, expect=2)
    assert "app: 1 to replace" in planned.stdout
    project.run("-chdir=network", "apply", "-auto-approve", changed, by=Engine.TERRAFORM)
    alone = project.run("-chdir=app", "plan", "-no-color", by=Engine.TERRAFORM)
    assert "terraform_data.server must be replaced" in alone.stdout

    project.run("destroy", "-recursive", "-auto-approve")
    for root in ["network", "app", "dns"]:
        assert project.run(f"-chdir={root}", "state", "list", by=Engine.TERRAFORM).stdout == ""


def configuration(upstream: str | None) -> str:
    reading, trigger = "", "var.generation"
    if upstream:
        settings = f'backend = "local"\nconfig = {{ path = "../{upstream}/terraform.tfstate" }}'
        reading = f'data "terraform_remote_state" "up" {{\n{settings}\n}}'
        trigger = "data.terraform_remote_state.up.outputs.id"
    return f"""
        {reading}
        variable "generation" {{}}
        resource "terraform_data" "it" {{
          count            = {INSTANCES}
          triggers_replace = {trigger}
        }}
        output "id" {{ value = terraform_data.it[0].id }}
    """


def stored_ids(project: Project, root: str) -> dict[int, str]:
    state = json.loads(project.run(f"-chdir={root}", "state", "pull").stdout)
    instances = [it for resource in state["resources"] if resource["name"] == "it" for it in resource["instances"]]
    return {it["index_key"]: it["attributes"]["id"] for it in instances}


def test_a_kill_at_any_moment_loses_nothing_in_any_root(project: Project) -> None:
    for root, upstream in UPSTREAM.items():
        project.write(configuration(upstream), f"{root}/main.tf")
    project.apply("-recursive", "-var=generation=first")

    chance, kills, generation = random.Random(SEED), 0, 0
    while kills < KILLS:
        generation += 1
        # Each new generation replaces everything. The kill follows a random one of the creates.
        creates, printed = chance.randrange(len(UPSTREAM) * INSTANCES), ""
        words = ["apply", "-recursive", "-auto-approve", "-no-color", f"-var=generation={generation}"]
        with project.start(*words) as process:
            assert process.stdout
            assert process.stderr
            while printed.count("Creation complete") < creates and (line := process.stdout.readline()):
                printed += line
            time.sleep(chance.random() * 0.005)
            process.kill()
            printed += process.stdout.read()
            assert process.wait() in (0, -signal.SIGKILL), printed + process.stderr.read()
        kills += process.returncode != 0
        stored = {root: stored_ids(project, root) for root in UPSTREAM}
        for root, index, identifier in CREATED.findall(printed):
            assert stored[root].get(int(index)) == identifier, f"{root} lost instance {index}:\n{printed}"

    project.apply("-recursive", "-var=generation=last")
    assert not list(project.folder.rglob("*.journal"))
    for root in UPSTREAM:
        project.run(f"-chdir={root}", "plan", "-detailed-exitcode", "-var=generation=last", by=Engine.TERRAFORM)
