"""Runs one engine on one workload, and measures each command as a whole process."""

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
from dataclasses import dataclass, replace
from pathlib import Path

from workloads import APPLY, Files, Workload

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
    cpu_seconds: float
    output_bytes: int
    first_output: str
    state_bytes: int
    """The size of the state before or after the command, whichever is larger."""


@dataclass
class Bench:
    oxisol: str
    environment: dict[str, str]
    runs: int
    timeout: float

    def run(self, engine: str, folder: Path, command: str, cache: Path | None = None, fails: bool = False) -> Run:
        """The errors of a command that is meant to fail count as its output. Any others are shown."""
        state_bytes = size_of_state(folder)
        environment = self.environment | ({"XDG_CACHE_HOME": str(cache)} if cache else {})
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                [engine, *command.split()],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output if fails else None,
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
            output.seek(0)
            return Run(
                seconds=seconds,
                mebibytes=usage.ru_maxrss / 1024,
                outcome=None if seconds >= self.timeout else outcome,
                cpu_seconds=usage.ru_utime + usage.ru_stime,
                output_bytes=os.fstat(output.fileno()).st_size,
                first_output=output.read(4096),
                state_bytes=max(state_bytes, size_of_state(folder)),
            )

    def prepare(self, engine: str, folder: Path, files: Files, *commands: str) -> None:
        write(folder, files)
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
            if workload.error:
                write(folder, workload.files(size))
            else:
                # Only Oxisol has a cache to fill.
                self.prepare(engine, folder, workload.files(size), *(["validate"] if engine == self.oxisol else []))
            commands = [f"{command} {workload.arguments(size)}" for command in workload.commands.values()]
            return [self.repeat(engine, folder, command, workload) for command in commands]

    def repeat(self, engine: str, folder: Path, command: str, workload: Workload) -> Run:
        state, before = folder / STATE, folder / ".before"
        (folder / ".terraform.tfstate.lock.info").unlink(missing_ok=True)
        shutil.copy(state, before) if state.exists() else before.unlink(missing_ok=True)
        done: list[Run] = []
        while len(done) < self.runs and sum(run.seconds for run in done) < ENOUGH_SECONDS:
            shutil.copy(before, state) if before.exists() else state.unlink(missing_ok=True)
            os.sync()
            with tempfile.TemporaryDirectory(prefix="oxisol-cache-") as empty:
                cache = Path(empty) if workload.is_cold else None
                done.append(self.run(engine, folder, command, cache, fails=bool(workload.error)))
        if done[-1].outcome is None and command.startswith("apply"):
            # The commands that follow need the whole state.
            self.run(self.oxisol, folder, APPLY)
        return replace(
            done[-1],
            seconds=statistics.median(run.seconds for run in done),
            cpu_seconds=statistics.median(run.cpu_seconds for run in done),
            mebibytes=max(run.mebibytes for run in done),
        )


def write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def size_of_state(folder: Path) -> int:
    state = folder / STATE
    return state.stat().st_size if state.exists() else 0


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
