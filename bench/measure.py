"""Times Oxisol, Terraform and OpenTofu as whole processes on generated projects, and prints a Markdown table."""

import argparse
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import chart
from workloads import APPLY, WORKLOADS, Files, Workload, project

STATE = "terraform.tfstate"
TOTALS = re.compile(r"\d+ (?:to add|to change|to destroy|to import|added|changed|destroyed|passed)|No changes")
NOT_COPIED = shutil.ignore_patterns(".git", ".terraform*", "*.tfstate*")
ENOUGH_SECONDS = 2.0
"""A command is not repeated once its runs have taken this long."""


@dataclass
class Run:
    seconds: float
    mebibytes: float
    outcome: tuple[int, list[str]] | None
    """The exit status and the totals that it printed; None if it ran out of time."""


@dataclass
class Bench:
    oxisol: str
    environment: dict[str, str]
    runs: int
    timeout: float

    def run(self, engine: str, folder: Path, command: str, cache: Path | None = None) -> Run:
        environment = self.environment | ({"XDG_CACHE_HOME": str(cache)} if cache else {})
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                [engine, *command.split()],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                process_group=0,
            )
            timer = threading.Timer(self.timeout, os.killpg, (process.pid, signal.SIGKILL))
            timer.start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            timer.cancel()
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            outcome = process.returncode, [total for line in output for total in TOTALS.findall(line[:300])]
        return Run(seconds, usage.ru_maxrss / 1024, None if seconds >= self.timeout else outcome)

    def prepare(self, engine: str, folder: Path, files: Files, *commands: str) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        for command in ("init -input=false", *commands):
            if self.run(engine, folder, command).outcome is None:
                sys.exit(f"{engine} {command} did not finish")

    def time(self, engine: str, workload: Workload, size: int) -> list[Run]:
        """The median run of each command."""
        with tempfile.TemporaryDirectory(prefix="oxisol-bench-") as scratch:
            folder = Path(scratch)
            if workload.source:
                shutil.copytree(workload.source, folder, ignore=NOT_COPIED, dirs_exist_ok=True)
            if workload.applied:
                self.prepare(self.oxisol, folder, workload.applied(size), APPLY)
            # Only Oxisol has a cache to fill.
            self.prepare(engine, folder, workload.files(size), *(["validate"] if engine == self.oxisol else []))
            return [self.repeat(engine, folder, command, workload.is_cold) for command in workload.commands.values()]

    def repeat(self, engine: str, folder: Path, command: str, is_cold: bool) -> Run:
        state, before = folder / STATE, folder / ".before"
        (folder / ".terraform.tfstate.lock.info").unlink(missing_ok=True)
        shutil.copy(state, before) if state.exists() else before.unlink(missing_ok=True)
        done: list[Run] = []
        while len(done) < self.runs and sum(run.seconds for run in done) < ENOUGH_SECONDS:
            shutil.copy(before, state) if before.exists() else state.unlink(missing_ok=True)
            os.sync()
            with tempfile.TemporaryDirectory(prefix="oxisol-cache-") as empty:
                done.append(self.run(engine, folder, command, Path(empty) if is_cold else None))
        if done[-1].outcome is None and command.startswith("apply"):
            # The commands that follow need the whole state.
            self.run(self.oxisol, folder, APPLY)
        seconds = statistics.median(run.seconds for run in done)
        return Run(seconds, max(run.mebibytes for run in done), done[-1].outcome)


def isolated(peers: Path, home: Path) -> dict[str, str]:
    """An environment in which no engine or provider reaches for the network."""
    settings = home / "cli.tfrc"
    settings.write_text(f'provider_installation {{\n  filesystem_mirror {{\n    path = "{peers}/plugins"\n  }}\n}}\n')
    quiet = {"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
    quiet["AWS_ENDPOINT_URL"] = os.environ.get("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    return quiet | {"PATH": os.environ["PATH"], "HOME": str(home), "TF_CLI_CONFIG_FILE": str(settings)}


def shown(run: Run) -> str:
    duration = f"{run.seconds * 1000:.3g} ms" if run.seconds < 0.9995 else f"{run.seconds:.3g} s"
    return f"over {duration}" if run.outcome is None else duration


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument(
        "--project", type=Path, action="append", default=[], help="time validate and plan on a copy of this folder"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes")
    parser.add_argument("--runs", type=int, default=9, help="the most runs of a command")
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a command is ended")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--chart", type=Path, help="also draw the headline rows in this SVG file")
    parser.add_argument("--oxisol", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    chosen = {name: WORKLOADS[name] for name in options.workloads}
    chosen |= {folder.resolve().name: project(folder) for folder in options.project}

    peers = {} if options.alone else {"Terraform": "terraform", "OpenTofu": "tofu"}
    engines = [str(Path(options.oxisol).resolve()), *(str(options.peers / "bin" / name) for name in peers.values())]
    columns = ["workload", "command", "Oxisol", "its memory", *peers, *(["speed-up"] if peers else [])]
    print("|", " | ".join(columns), "|\n|", " | ".join("---" for _ in columns), "|", flush=True)
    bars, is_wrong = {}, False
    with tempfile.TemporaryDirectory(prefix="oxisol-home-") as home:
        bench = Bench(engines[0], isolated(options.peers, Path(home)), options.runs, options.timeout)
        for name, workload in (chosen or WORKLOADS).items():
            size = round(workload.size * options.scale)
            title = f"`{name}`" if workload.source else f"`{name}`: {size:,} {workload.about}"
            results = [bench.time(engine, workload, size) for engine in engines]
            for command, ours, *others in zip(workload.commands, *results, strict=True):
                cells = [title, command, shown(ours), f"{ours.mebibytes:.0f} MiB", *map(shown, others)]
                outcomes = [run.outcome for run in others if run.outcome]
                if ours.outcome is None or ours.outcome[0] not in (0, 3) or any(it != ours.outcome for it in outcomes):
                    is_wrong = True
                    cells.append(f"WRONG: {[run.outcome for run in (ours, *others)]}")
                elif others:
                    best = min(others, key=lambda run: run.seconds)
                    cells.append(f"{'' if best.outcome else 'over '}{best.seconds / ours.seconds:.3g}x")
                    bars[name, command] = ours.seconds, best.seconds
                print("|", " | ".join(cells), "|", flush=True)
                title = ""
    if options.chart:
        options.chart.write_text(chart.draw(bars))
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
