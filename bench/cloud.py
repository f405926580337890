"""Times Oxisol, Terraform and OpenTofu on the AWS provider against a slow API, and prints a Markdown table."""

import argparse
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cloud_workloads import CASES, Case, Stack
from harness import moto, slow_api
from harness.slow_api import Behaviour, Counts, SlowApi
from harness.tools import TOOLS, Engine
from timing import NOT_COPIED, STATE, Bench, Run, isolated, shown
from workloads import APPLY, PLAN

AT_10 = "-parallelism=10"
RAISED = "-parallelism=128"
COLUMNS = ["Oxisol", "memory", "refused", "Oxisol at 10", "Terraform", "OpenTofu", "Terraform at 128", "speed-up"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/cloud", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--project", type=Path, action="append", default=[], help="apply this folder, and time a plan")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    return options


class Account:
    """An emulator that holds one stack, and the stack's folder."""

    def __init__(self, bench: Bench, api: SlowApi, folder: Path) -> None:
        self.bench = bench
        self.api = api
        self.folder = folder

    def quickly(self, engine: Engine, command: str) -> None:
        self.api.behave(Behaviour())
        outcome = self.bench.run(str(engine.value), self.folder, command).outcome
        if outcome is None or outcome[0] != 0:
            sys.exit(f"{engine} {command} failed")

    def time(self, case: Case, engine: Engine, flags: str = "") -> tuple[Run, Counts]:
        """Leaves the stack as it found it."""
        if case.stack.is_applied_first:
            # This fills the proxy's answers.
            self.quickly(Engine.OXISOL, f"{PLAN} {AT_10}")
        with tempfile.TemporaryDirectory(prefix="oxisol-bench-") as scratch:
            copy = Account(self.bench, self.api, Path(scratch))
            shutil.copytree(self.folder, copy.folder, ignore=NOT_COPIED, dirs_exist_ok=True)
            copy.quickly(engine, "init -input=false")
            if case.stack.is_applied_first:
                shutil.copy(self.folder / STATE, copy.folder)
            counts = self.api.behave(case.api)
            run = self.bench.run(str(engine.value), copy.folder, f"{case.command} {flags}")
            if case.command.startswith(APPLY):
                if case.stack.is_applied_first:
                    self.quickly(Engine.OXISOL, APPLY)
                else:
                    copy.quickly(engine, "destroy -auto-approve")
        return run, counts


@contextmanager
def account_with(stack: Stack, source: Path | None) -> Iterator[Account]:
    with (
        tempfile.TemporaryDirectory(prefix="oxisol-home-") as home,
        moto.start() as emulator,
        slow_api.start(emulator) as api,
    ):
        environment = isolated(TOOLS / "engines", Path(home)) | {"AWS_ENDPOINT_URL": api.url}
        account = Account(Bench(str(Engine.OXISOL.value), environment, runs=1, timeout=900), api, Path(home, "stack"))
        if source:
            shutil.copytree(source, account.folder, ignore=NOT_COPIED)
        else:
            account.folder.mkdir()
            (account.folder / "main.tf").write_text(stack.source)
        account.quickly(Engine.OXISOL, "init -input=false")
        account.quickly(Engine.OXISOL, APPLY if stack.is_applied_first else "validate")
        yield account


def print_row(account: Account, name: str, case: Case, has_peers: bool) -> bool:
    """Tells whether all engines gave the same totals."""
    ours, counts = account.time(case, Engine.OXISOL, case.own_flags)
    at_10, _ = account.time(case, Engine.OXISOL, f"{case.own_flags} {AT_10}")
    cells = [shown(ours), f"{ours.mebibytes:.0f} MiB", f"{counts.refused / counts.requests:.0%}", shown(at_10)]
    others = [at_10]
    if has_peers:
        terraform, _ = account.time(case, Engine.TERRAFORM)
        tofu, _ = account.time(case, Engine.TOFU)
        raised, _ = account.time(case, Engine.TERRAFORM, RAISED)
        others += [terraform, tofu, raised]
        speed_up = min(terraform.seconds, tofu.seconds) / ours.seconds
        cells += [shown(terraform), shown(tofu), shown(raised), f"{speed_up:.1f}x"]
    is_right = ours.outcome is not None and ours.outcome[0] == 0 and all(it.outcome == ours.outcome for it in others)
    if not is_right:
        cells.append(f"WRONG: {[run.outcome for run in (ours, *others)]}")
    print(f"| `{name}`: {case.about} |", " | ".join(cells), "|", flush=True)
    return is_right


def main() -> int:
    options = parse_arguments()
    print("| case |", " | ".join(COLUMNS), "|\n| --- |", " | ".join("---" for _ in COLUMNS), "|", flush=True)
    results = []
    names = options.cases or ([] if options.project else list(CASES))
    for stack, group in itertools.groupby(names, key=lambda name: CASES[name].stack):
        with account_with(stack, None) as account:
            for name in group:
                case = CASES[name]
                results.append(print_row(account, name, case, case.has_peers and not options.alone))
    for folder in options.project:
        case = Case("a plan with no changes", Stack(""))
        with account_with(case.stack, folder) as account:
            results.append(print_row(account, folder.resolve().name, case, not options.alone))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
