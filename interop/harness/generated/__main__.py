"""Compares Oxisol with Terraform on random configurations. The exit status is 1 if they differ."""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import fence
from harness.generated import compare
from harness.generated.case import Case
from harness.generated.reduce import reduce
from harness.generated.run import Engines
from harness.generated.scenarios import SCENARIOS
from harness.generated.session import Outcome, play
from harness.project import clean_environment


def seeds(text: str) -> range:
    first, dots, end = text.partition("..")
    return range(int(first), int(end) if dots else int(first) + 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="interop/generate", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, scenario in SCENARIOS.items():
        command = commands.add_parser(name, help=str(scenario.__doc__).splitlines()[0])
        command.add_argument("seeds", type=seeds, help="one seed, or FIRST..END, which leaves out END")
        command.add_argument("--keep", type=Path, help="where to keep the steps that differ; a new folder by default")
        command.add_argument("--no-reduce", action="store_true", help="do not reduce one step of each kind")
    for name, about in {"compare": "Compare kept steps again.", "reduce": "Reduce kept steps."}.items():
        command = commands.add_parser(name, help=about)
        command.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    return parser.parse_args()


def run_seeds(engines: Engines, scenario: str, chosen: range, parent: Path) -> list[Path]:
    """Prints each step that differs, and a summary. Gives one step for each kind of difference."""
    outcomes = []
    folders_by_kind = defaultdict(list)
    for seed in chosen:
        for outcome in play(engines, scenario, seed, parent):
            outcomes.append(outcome)
            if outcome.differences:
                print(outcome, flush=True)
                folders_by_kind[outcome.differences[0].kind].append(outcome.folder)
    planned = sum(outcome.has_terraform_plan for outcome in outcomes)
    differing = sum(map(len, folders_by_kind.values()))
    print(f"Steps: {len(outcomes)}. Terraform planned {planned}, and {differing} differ.")
    for kind, folders in folders_by_kind.items():
        print(f"{len(folders):5}  {kind}", flush=True)
    return [folders[0] for folders in folders_by_kind.values()]


def compare_case(engines: Engines, case: Case, folder: Path) -> Outcome:
    shutil.rmtree(folder, ignore_errors=True)
    runs = engines.prepare(case, folder)
    return Outcome(folder, compare.first_differences(runs), runs.terraform.has_plan)


def revisit(engines: Engines, folder: Path, should_reduce: bool) -> bool:
    """Compares a kept step again, in a folder inside it, and tells whether it still differs."""
    case = Case.read(folder / "case")
    outcome = compare_case(engines, case, folder / "again")
    if not outcome.differences:
        print(f"{folder}\n  no difference", flush=True)
        return False
    if should_reduce:
        outcome = compare_case(engines, reduce(engines, case, outcome.differences[0]), folder / "reduced")
    print(outcome, flush=True)
    return True


def main() -> int:
    options = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="oxisol-home-") as scratch, fence.start() as proxies:
        engines = Engines(clean_environment(Path(scratch, "home")) | proxies)
        if options.command not in SCENARIOS:
            results = [revisit(engines, folder, options.command == "reduce") for folder in options.folders]
            return int(any(results))

        parent = options.keep or Path(tempfile.mkdtemp(prefix="oxisol-generated-"))
        examples = run_seeds(engines, options.command, options.seeds, parent)
        if not options.no_reduce:
            for folder in examples:
                revisit(engines, folder, should_reduce=True)
        return int(bool(examples))


if __name__ == "__main__":
    sys.exit(main())
