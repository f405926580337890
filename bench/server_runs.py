"""Measures the workspace server over TLS on loopback, and prints Markdown tables. The `api` part needs wrk."""

import argparse
import contextlib
import io
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import harness.fence
import harness.minio
import harness.postgres
import server_api
import server_pull_requests
from harness.project import Project, clean_environment
from harness.tools import REPOSITORY, Engine
from harness.workspaces import ORGANIZATION, Api, Server

PARTS = ("start", "plan", "throughput", "pull-request", "api")
EXAMPLE = (REPOSITORY / "examples/nested-loops/main.tf").read_text()
CHANGING = 'resource "terraform_data" "a" { triggers_replace = timestamp() }'
REST_SECONDS = 3


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", file=sys.__stdout__, flush=True)


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1000:,.0f} ms (slowest of {len(seconds)}: {max(seconds) * 1000:,.0f})"


def reached(api: Api, run: str) -> dict[str, float]:
    stamps = api.attributes(f"runs/{run}")["status-timestamps"]
    return {name.removesuffix("-at"): datetime.fromisoformat(stamp).timestamp() for name, stamp in stamps.items()}


def time_start(api: Api, repeats: int) -> list[float]:
    """From before the request that creates a run, to its worker's having started it."""
    workspace, waits = api.workspace("start"), []
    api.upload(workspace, {"main.tf": EXAMPLE})
    for _ in range(repeats):
        asked = time.time()
        run = api.create("runs", {"plan_only": True}, workspace=workspace)
        api.settle(run, "planned_and_finished")
        waits.append(reached(api, run)["planning"] - asked)
    return waits


def time_plan(server: Server, environment: dict[str, str], engine: Engine, repeats: int) -> list[float]:
    """The client's whole process."""
    project = Project(server.folder / str(engine), environment | server.client_variables, engine)
    project.write(EXAMPLE)
    place = f'hostname = "{server.host}"\norganization = "{ORGANIZATION}"\nworkspaces {{ name = "{engine}" }}'
    project.write(f"terraform {{\ncloud {{\n{place}\n}}\n}}\n", "cloud.tf")
    server.api.workspace(str(engine))
    project.run("init")
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        output = project.run("plan", "-no-color").output
        times.append(time.perf_counter() - began)
        assert "3 to add" in output, output
    return times


def count_throughput(api: Api, runs: int) -> float:
    """Runs that plan and apply one resource, five in each workspace, from the first request to the last end."""
    workspaces = [api.workspace(f"busy-{number}", auto_apply=True) for number in range(max(runs // 5, 1))]
    for workspace in workspaces:
        api.upload(workspace, {"main.tf": CHANGING})
    began = time.time()
    queued = [api.create("runs", workspace=workspaces[number % len(workspaces)]) for number in range(runs)]
    for run in reversed(queued):
        # Seldom, so that asking takes little from the runs.
        while api.status(run) not in {"applied", "errored"}:
            time.sleep(1)
    return runs / (max(reached(api, run)["applied"] for run in queued) - began)


@contextmanager
def fresh_server(on_postgres: bool) -> Iterator[tuple[Server, dict[str, str], Callable[[], str]]]:
    """With its clients' environment, and a way to read its memory after a rest."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="oxisol-bench-")))
        environment = clean_environment(folder / "home") | stack.enter_context(harness.fence.start())
        server = Server(folder / "server", environment)
        if on_postgres:
            postgres = stack.enter_context(harness.postgres.prepare())
            stack.enter_context(postgres.running())
            server.use_services(postgres.url(), stack.enter_context(harness.minio.start()))
        # The harness prints the server's log in the end.
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        status = Path(f"/proc/{stack.enter_context(server.running()).pid}/status")

        def memory() -> str:
            time.sleep(REST_SECONDS)
            sizes = {name: int(size) / 1024 for name, size in re.findall(r"(\w+):\s*(\d+) kB", status.read_text())}
            return f"{sizes['VmRSS']:.0f} MiB resident, {sizes['RssFile']:.0f} of them the program's files"

        yield server, environment, memory


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/server", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--postgres", action="store_true", help="use PostgreSQL and MinIO, and not SQLite")
    parser.add_argument("--repeats", type=int, default=15, help="of a start, a plan or a push")
    parser.add_argument("--runs", type=int, default=300, help="for the runs a second")
    parser.add_argument("--roots", type=int, default=200, help="of the pull request's repository")
    parser.add_argument("--workspaces", type=int, default=10_000, help="for the API")
    parser.add_argument("--connections", type=int, default=32, help="for the API")
    parser.add_argument("--seconds", type=int, default=5, help="of each kind of request; the mix gets four times that")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if not parts <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if "api" in parts and not shutil.which("wrk"):
        parser.error("the api part needs wrk in PATH")

    with fresh_server(options.postgres) as (server, environment, memory):
        row("measure", "result", "goal")
        row("---", "---", "---")
        row("memory, idle after the start", memory(), "50 MiB")
        if "start" in parts:
            row("from queueing a run to its start", spread(time_start(server.api, options.repeats)), "200 ms")
        if "plan" in parts:
            for engine, goal in [(Engine.OXISOL, "500 ms"), (Engine.TERRAFORM, "")]:
                times = time_plan(server, environment, engine, options.repeats)
                row(f"remote plan of `examples/nested-loops` by `{engine}`", spread(times), goal)
        if "throughput" in parts:
            row("runs a second, each a plan and an apply", f"{count_throughput(server.api, options.runs):.1f}", "")
        if "pull-request" in parts:
            times = server_pull_requests.time_comments(server, options.roots, options.repeats)
            row(f"from a push to its plan's comment, among {options.roots} workspaces on Gitea", spread(times), "2 s")
        if "api" in parts:
            load = server_api.Load(server, options.workspaces, options.connections)
            mix = load.measure(list(load.kinds), options.seconds * 4)
            about = f"{options.workspaces:,} workspaces, {options.connections} connections"
            row(f"API p99 of the mix: {about}", f"{mix[2]} at {mix[0]} requests a second", "25 ms")
            alone = [(name, share, load.measure([name], options.seconds)) for name, (share, _) in load.kinds.items()]
        row("memory, idle after all that", memory(), "")
    if "api" in parts:
        print()
        row("request, alone", "share of the mix", "a second", "p50", "p99")
        row(*["---"] * 5)
        for name, share, figures in alone:
            row(name, f"{share}%", *figures)


if __name__ == "__main__":
    main()
