"""Times `plan -recursive` beside `terragrunt run --all` with each peer, and `roots -changed`. Prints Markdown."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cloud_workloads import USUAL, parameters
from harness import moto, slow_api
from harness.slow_api import Behaviour
from harness.tools import NEIGHBOURS, TOOLS, Engine
from timing import Bench, Run, isolated, shown
from workloads import aws_provider, block

TERRAGRUNT = str(NEIGHBOURS / "terragrunt")
OXISOL = str(Engine.OXISOL.value)
PLAN = "plan -input=false -detailed-exitcode"
# Each root reads the one at this fraction of its number, which makes a tree three or four deep.
FAN_OUT = 4


def write_repository(top: Path, count: int, module: str, provider: str = "") -> None:
    """Each root calls the module. The states have absolute paths, since Terragrunt runs in a copy of the folder."""
    (top / "modules/part").mkdir(parents=True)
    (top / "modules/part/main.tf").write_text(block('variable "name"') + block('variable "parent"') + module)
    for number in range(count):
        folder = top / f"root{number:04}"
        parent = top / f"root{(number - 1) // FAN_OUT:04}"
        text = provider + block("terraform", block('backend "local"', f'path = "{folder}/terraform.tfstate"'))
        value, unit = '"base"', ""
        if number > 0:
            config = f'config = {{ path = "{parent}/terraform.tfstate" }}'
            text += block('data "terraform_remote_state" "parent"', 'backend = "local"', config)
            value = "data.terraform_remote_state.parent.outputs.id"
            unit = block("dependencies", f'paths = ["{parent}"]')
        arguments = ['source = "../modules/part"', f'name = "{folder.name}"', f"parent = {value}"]
        text += block('module "part"', *arguments) + block('output "id"', "value = module.part.id")
        text += block("locals", 'notes = file("${path.module}/notes.txt")')
        folder.mkdir()
        (folder / "main.tf").write_text(text)
        (folder / "notes.txt").write_text("")
        (folder / "terragrunt.hcl").write_text(unit + block("terraform", f'source = "{top}/modules/..//{folder.name}"'))


BUILT_IN = block('resource "terraform_data" "it"', "count = 20", "input = [var.name, var.parent]") + block(
    'output "id"', "value = terraform_data.it[0].id"
)
ON_AWS = parameters("it", 20, "var.parent").replace('"/it/', '"/${var.name}/') + block(
    'output "id"', "value = aws_ssm_parameter.it[0].name"
)


@contextmanager
def workplace(more: dict[str, str]) -> Iterator[tuple[Bench, Path]]:
    with tempfile.TemporaryDirectory(prefix="oxisol-bench-") as home:
        environment = isolated(TOOLS / "engines", Path(home)) | more
        environment |= {"TG_NON_INTERACTIVE": "true", "TG_LOG_LEVEL": "error"}
        yield Bench(OXISOL, environment, runs=3, timeout=900), Path(home, "repository")


def succeed(bench: Bench, program: str, top: Path, command: str) -> Run:
    run = bench.run(program, top, command)
    if run.outcome is None or run.outcome[0] != 0:
        sys.exit(f"{program} {command} failed, or found changes:\n{run.first_output}")
    return run


def median(bench: Bench, program: str, top: Path, command: str) -> Run:
    runs = [succeed(bench, program, top, command) for _ in range(bench.runs)]
    return replace(runs[-1], seconds=statistics.median(run.seconds for run in runs))


def compare(bench: Bench, top: Path, has_peers: bool, slow_down: Callable[[bool], object]) -> list[str]:
    """Applies the repository, and then times plans that find no changes."""
    succeed(bench, OXISOL, top, "init -recursive")
    succeed(bench, OXISOL, top, "apply -recursive -auto-approve")
    # This fills the proxy's answers.
    succeed(bench, OXISOL, top, f"{PLAN} -recursive")
    slow_down(True)
    ours = median(bench, OXISOL, top, f"{PLAN} -recursive")
    cells = [shown(ours), f"{ours.mebibytes:.0f} MiB"]
    if not has_peers:
        return cells
    peers = []
    for engine in [Engine.TERRAFORM, Engine.TOFU]:
        run_all = f"run --all --tf-path {engine.value} --"
        slow_down(False)
        succeed(bench, TERRAGRUNT, top, f"{run_all} init -input=false -upgrade")
        slow_down(True)
        peers.append(succeed(bench, TERRAGRUNT, top, f"{run_all} {PLAN}"))
    return [*cells, *map(shown, peers), f"{min(peer.seconds for peer in peers) / ours.seconds:.1f}x"]


def built_in(has_peers: bool) -> list[str]:
    with workplace({}) as (bench, top):
        write_repository(top, 50, BUILT_IN)
        return ["50 roots of 20 `terraform_data`", *compare(bench, top, has_peers, lambda _: None)]


def on_aws(has_peers: bool) -> list[str]:
    with moto.start() as emulator, slow_api.start(emulator) as api, workplace({"AWS_ENDPOINT_URL": api.url}) as place:
        bench, top = place
        write_repository(top, 20, ON_AWS, aws_provider())
        cells = compare(bench, top, has_peers, lambda is_slow: api.behave(USUAL if is_slow else Behaviour()))
        return ["20 roots of 20 AWS resources, at 100 ms", *cells]


def changed(_: bool) -> list[str]:
    with workplace({}) as (bench, top):
        write_repository(top, 1000, BUILT_IN)
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.test"]
        for words in [["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message=start"]]:
            subprocess.run(["git", *words], cwd=top, env=bench.environment, check=True)
        (top / "root0100/notes.txt").write_text("changed")
        run = median(bench, OXISOL, top, "roots -changed=HEAD")
        if "affect 5 of 1000" not in run.first_output:
            sys.exit(f"The wrong roots were chosen:\n{run.first_output}")
        return ["choosing among 1,000 roots with `-changed`", shown(run), f"{run.mebibytes:.0f} MiB"]


CASES = {"built-in": built_in, "aws": on_aws, "changed": changed}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/roots", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    columns = ["case", "Oxisol", "memory", "Terragrunt and Terraform", "Terragrunt and OpenTofu", "speed-up"]
    print("|", " | ".join(columns), "|\n|", " | ".join("---" for _ in columns), "|", flush=True)
    for name in options.cases or CASES:
        print("|", " | ".join(CASES[name](not options.alone)), "|", flush=True)


if __name__ == "__main__":
    main()
