"""Times Oxisol, Terraform and OpenTofu as whole processes on generated projects, and prints a Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

import chart
import growth
from growth_workloads import GROWTH_WORKLOADS
from timing import Bench, isolated, shown
from workloads import WORKLOADS, Workload, project


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = f"{', '.join(WORKLOADS)}; with --growth also {', '.join(GROWTH_WORKLOADS)}"
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=names)
    parser.add_argument(
        "--project", type=Path, action="append", default=[], help="time validate and plan on a copy of this folder"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes")
    parser.add_argument("--runs", type=int, default=9, help="the most runs of a command")
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a command is ended")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--growth", action="store_true", help="run Oxisol at two sizes, and check that cost is linear")
    parser.add_argument("--chart", type=Path, help="also draw the headline rows in this SVG file")
    parser.add_argument("--oxisol", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = WORKLOADS | GROWTH_WORKLOADS if options.growth else WORKLOADS
    if unknown := set(options.workloads) - set(known):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.growth and (options.project or options.chart):
        parser.error("--growth takes neither --project nor --chart")
    return options


def compare(bench: Bench, workloads: dict[str, Workload], options: argparse.Namespace) -> bool:
    """Prints the table, and tells whether every row is right."""
    peers = {} if options.alone else {"Terraform": "terraform", "OpenTofu": "tofu"}
    engines = [bench.oxisol, *(str(options.peers / "bin" / name) for name in peers.values())]
    columns = ["workload", "command", "Oxisol", "its memory", *peers, *(["speed-up"] if peers else [])]
    print("|", " | ".join(columns), "|\n|", " | ".join("---" for _ in columns), "|", flush=True)
    bars = {}
    is_right = True
    for name, workload in workloads.items():
        size = round(workload.size * options.scale)
        title = f"`{name}`" if workload.source else f"`{name}`: {size:,} {workload.about}"
        results = [bench.time(engine, workload, size) for engine in engines]
        for command, ours, *others in zip(workload.commands, *results, strict=True):
            cells = [title, command, shown(ours), f"{ours.mebibytes:.0f} MiB", *map(shown, others)]
            outcomes = [run.outcome for run in others if run.outcome]
            if ours.outcome is None or ours.outcome[0] not in (0, 3) or any(it != ours.outcome for it in outcomes):
                is_right = False
                cells.append(f"WRONG: {[run.outcome for run in (ours, *others)]}")
            elif others:
                best = min(others, key=lambda run: run.seconds)
                cells.append(f"{'' if best.outcome else 'over '}{best.seconds / ours.seconds:.3g}x")
                bars[name, command] = ours.seconds, best.seconds
            print("|", " | ".join(cells), "|", flush=True)
            title = ""
    if options.chart:
        options.chart.write_text(chart.draw(bars))
    return is_right


def main() -> int:
    options = parse_arguments()
    chosen = {name: (WORKLOADS | GROWTH_WORKLOADS)[name] for name in options.workloads}
    chosen |= {folder.resolve().name: project(folder) for folder in options.project}
    with tempfile.TemporaryDirectory(prefix="oxisol-home-") as home:
        oxisol = str(Path(options.oxisol).resolve())
        bench = Bench(oxisol, isolated(options.peers, Path(home)), options.runs, options.timeout)
        if options.growth:
            passes = growth.check(bench, chosen or GROWTH_WORKLOADS, options.scale)
        else:
            passes = compare(bench, chosen or WORKLOADS, options)
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
