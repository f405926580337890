"""Two replicas and three agents work through runs, while they are killed and the database crashes.

The evidence is the test's own: a file to which each apply adds a line, and the states whose upload was acknowledged.
"""

import hashlib
import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from pathlib import Path

import harness.postgres
import harness.receiver
from harness.cluster import Restartable, agent, balancing, frozen, lose_disk
from harness.forges import estate, stand_in
from harness.forges.github import GitHub
from harness.servers import WAIT_LIMIT_SECONDS, wait_until
from harness.workspaces import ORGANIZATION, Api, Json, Server, document

RUNS = int(os.environ.get("OXISOL_CLUSTER_RUNS", "24"))
WORKSPACES = int(os.environ.get("OXISOL_CLUSTER_WORKSPACES", "8"))
FAULTS = int(os.environ.get("OXISOL_CLUSTER_FAULTS", "6"))
SEED = int(os.environ.get("OXISOL_CLUSTER_SEED", "1"))
LEASE_SECONDS = 6
ENDED = {"applied", "errored"}
ALL_RUNS = f"organizations/{ORGANIZATION}/runs?"

# The apply goes on while the file `hold` is there, so that a fault is sure to find one under way.
CONFIGURATION = """
    variable "TFC_RUN_ID" {}
    resource "terraform_data" "step" {
      input            = var.TFC_RUN_ID
      triggers_replace = var.TFC_RUN_ID
      provisioner "local-exec" {
        command = <<-END
          echo $TFC_RUN_ID $PWD >> FOLDER/applies
          if [ -e FOLDER/hold ]; then echo $TFC_RUN_ID $PWD >> FOLDER/held; fi
          while [ -e FOLDER/hold ]; do sleep 0.05; done
        END
      }
    }
    output "run" { value = terraform_data.step.output }
"""


class PatientApi(Api):
    """Repeats a request that got no answer or a 5xx, as real clients do."""

    def send(self, method: str, path: str, body: Json | bytes | None = None) -> tuple[int, bytes]:
        deadline = time.monotonic() + WAIT_LIMIT_SECONDS
        while time.monotonic() < deadline:
            with suppress(OSError, HTTPException):
                if (answer := super().send(method, path, body))[0] < 500:
                    return answer
            time.sleep(0.2)
        raise AssertionError(f"{method} {path} never got an answer.")

    def all(self, path: str) -> Iterator[Json]:
        for number in itertools.count(1):
            if not (page := self.call("GET", f"{path}page[size]=100&page[number]={number}")):
                return
            yield from page


@dataclass
class Evidence:
    folder: Path
    runs: list[str] = field(default_factory=list)
    states: dict[str, bytes] = field(default_factory=dict)

    def applies(self, file: str = "applies") -> list[tuple[str, Path]]:
        """Each apply that began: its run, and the folder in which it ran."""
        lines = (self.folder / file).read_text().splitlines()
        return [(run, Path(place)) for run, place in (line.split(" ", 1) for line in lines)]


def keep_pushing(api: Api, workspace: str, evidence: Evidence, is_over: threading.Event) -> None:
    for serial in itertools.count(1):
        version, state = api.push_state(workspace, serial)
        evidence.states[version] = state
        if is_over.wait(0.2):
            return


@dataclass
class Merges:
    """Pull requests of two workspaces, of which one reads the other."""

    acme: estate.Estate
    # Each one's number, its last commit, and its merge's.
    done: list[tuple[int, str, str]] = field(default_factory=list)

    def add(self) -> None:
        repository, branch = self.acme.repository, f"change-{len(self.done)}"
        sha = repository.push(branch, {"network/main.tf": estate.network(branch)})
        number = repository.open(branch)
        repository.await_status(sha)
        self.done.append((number, sha, repository.merge(number)))

    def check(self) -> set[str]:
        """Gives the ids of their runs."""
        repository, seen = self.acme.repository, set()
        for number, sha, merge in self.done:
            applied = repository.await_status(merge, "apply")
            repository.await_comment(number, applied.description)
            plans, applies = (self.acme.runs(it.revision) for it in (repository.await_status(sha), applied))
            assert list(plans) == list(applies) == ["network", "app"]
            if began := applies["app"]["status-timestamps"].get("planning-at"):
                assert applies["network"]["status-timestamps"]["applied-at"] <= began
            seen |= {run["id"] for run in [*plans.values(), *applies.values()]}
        return seen


def wait_for_runs(api: Api, leaving: int = 0) -> None:
    """Fails only when no run has ended for a long time."""
    statuses = "pending,plan_queued,planning,planned,confirmed,apply_queued,applying"

    def unfinished() -> int:
        time.sleep(0.2)
        answer = json.loads(api.send("GET", f"{ALL_RUNS}filter[status]={statuses}&page[size]=1")[1])
        return int(answer["meta"]["pagination"]["total-count"])

    while (left := unfinished()) > leaving:
        wait_until(lambda: unfinished() < left, f"one of the last {left} runs")


def test_no_apply_is_repeated_no_state_lost_and_no_run_stuck(tmp_path: Path, environment: dict, minio: str) -> None:
    chance, front = random.Random(SEED), Server(tmp_path / "server", environment)
    evidence = Evidence(tmp_path / "evidence")
    evidence.folder.mkdir()
    (evidence.folder / "applies").touch()
    files, hold = {"main.tf": CONFIGURATION.replace("FOLDER", str(evidence.folder))}, evidence.folder / "hold"
    api = PatientApi(front.url, front.certificate)

    with ExitStack() as stack:
        postgres = stack.enter_context(harness.postgres.prepare())
        database = stack.enter_context(Restartable(postgres.running))
        assert postgres.query("SHOW fsync") == ["on"]
        front.use_services(postgres.url(), minio)
        replicas = [front.replica(f"replica-{number}") for number in range(2)]
        flags = ("-runs=0", f"-lease={LEASE_SECONDS}", "-poll-interval=2", "-no-request-log", harness.receiver.ALLOWED)
        serving = [stack.enter_context(Restartable(partial(replica.running, *flags))) for replica in replicas]
        stack.enter_context(balancing(front.port, [replica.port for replica in replicas]))
        pool = api.create(f"organizations/{ORGANIZATION}/agent-pools", {"name": "all"})
        token = api.call("POST", f"agent-pools/{pool}/authentication-tokens", document({"description": "test"}))
        start_agent = partial(agent, front, token["attributes"]["token"])
        flags = ("-runs=2", f"-run-writable={evidence.folder}")
        folders = [tmp_path / f"agent-{number}" for number in range(3)]
        agents = {data: stack.enter_context(Restartable(partial(start_agent, data, *flags))) for data in folders}

        settings = {"execution_mode": "agent", "agent_pool_id": pool, "auto_apply": True}
        workspaces = [api.workspace(f"w{number}", **settings) for number in range(WORKSPACES)]
        receiver = stack.enter_context(harness.receiver.start())
        webhook = {"name": "all", "url": receiver.url, "enabled": True, "triggers": ["run:completed"]}
        for workspace in workspaces:
            api.upload(workspace, files)
            api.create(f"workspaces/{workspace}/notification-configurations", webhook)
        # The first triggers the last.
        api.call("PATCH", f"workspaces/{workspaces[-1]}", document({"auto_apply_run_trigger": True}))
        api.create(f"workspaces/{workspaces[-1]}/run-triggers", sourceable=workspaces[0])
        api.settle(api.create("runs", workspace=workspaces[-1]), "applied")
        front.api = api
        merges = Merges(estate.Estate(front, stack.enter_context(stand_in.serve(GitHub(estate.files(front))))))
        first_runs = set()
        for name in ("network", "app"):
            first = api.create("runs", workspace=merges.acme.add(name, global_remote_state=True, **settings))
            api.settle(first, "applied")
            first_runs.add(first)
        pushed = api.workspace("pushed", execution_mode="local")
        api.call("POST", f"workspaces/{pushed}/actions/lock")

        def freeze_replica(*_: object) -> None:
            with frozen(chance.choice(serving).current):
                time.sleep(LEASE_SECONDS / 3)

        def freeze_agent(run: str, data: Path) -> None:
            with frozen(agents[data].current):
                # The apply ends by itself, and leaves a state that its agent will want to store.
                hold.unlink()
                wait_until(lambda: api.status(run) == "errored", "the lease to end")
                late.add(run)

        def keep_giving_up_lost_states() -> None:
            """As an administrator would, for each awaited state of which no agent has a record."""
            while not is_over.wait(0.5):
                for workspace in api.all(
                    f"organizations/{ORGANIZATION}/workspaces?filter[current-run][status]=errored&"
                ):
                    run = workspace["relationships"]["current-run"]["data"]["id"]
                    # An agent removes its record only after the server has the state.
                    is_recorded = any((data / "runs" / f"{run}.job").exists() for data in folders)
                    if not is_recorded and "waiting-for" in api.attributes(f"runs/{run}"):
                        api.send("POST", f"workspaces/{workspace['id']}/actions/force-unlock")

        def crash_database(*_: object) -> None:
            # So that states and reports are on their way.
            hold.unlink()
            database.restart(lambda: time.sleep(0.5))

        # Each is given a run that is being applied, and its agent's folder.
        faults: dict[str, Callable[[str, Path], None]] = {
            "replica killed": lambda *_: chance.choice(serving).restart(),
            "agent killed": lambda _, data: agents[data].restart(),
            "database crashed": crash_database,
            "agent lost with its disk": lambda _, data: agents[data].restart(partial(lose_disk, data)),
            "replica frozen": freeze_replica,
            "agent frozen past its lease": freeze_agent,
        }
        in_turn, caused, late = itertools.cycle(workspaces), Counter[str](), set[str]()

        def queue(count: int) -> None:
            evidence.runs.extend(api.create("runs", workspace=next(in_turn)) for _ in range(count))

        def catch_an_apply() -> tuple[str, Path]:
            (evidence.folder / "held").write_text("")
            hold.touch()
            queue(1)
            wait_until(lambda: bool(evidence.applies("held")), "an apply")
            run, place = evidence.applies("held")[-1]
            return run, next(data for data in folders if place.is_relative_to(data))

        is_over, began = threading.Event(), time.monotonic()
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(is_over.set)
        pushing = threads.submit(keep_pushing, api, pushed, evidence, is_over)
        giving_up = threads.submit(keep_giving_up_lost_states)
        for name in itertools.islice(itertools.cycle(faults), FAULTS):
            share = RUNS // FAULTS - 1
            queue(share)
            # The faults are spread over the work, and each finds some under way.
            wait_for_runs(api, leaving=share // 2 + 1)
            merges.add()
            faults[name](*catch_an_apply())
            hold.unlink(missing_ok=True)
            caused[name] += 1
        queue(RUNS - len(evidence.runs))
        wait_for_runs(api)
        seconds = time.monotonic() - began
        of_repository = first_runs | merges.check()
        wait_until(lambda: postgres.query("SELECT COUNT(*) FROM deliveries") == ["0"], "the outbox")
        wait_for_runs(api)
        wait_until(lambda: postgres.query("SELECT COUNT(*) FROM deliveries") == ["0"], "the outbox")
        wait_until(lambda: postgres.query("SELECT COUNT(*) FROM awaited_states") == ["0"], "the last states")
        is_over.set()
        pushing.result()
        giving_up.result()

        # No run is lost or stuck. One whose creation was repeated for want of an answer exists twice.
        statuses = {
            run["id"]: run["attributes"]["status"] for run in api.all(ALL_RUNS) if run["id"] not in of_repository
        }
        assert len(evidence.runs) == RUNS
        assert set(evidence.runs) <= statuses.keys()
        assert set(statuses.values()) <= ENDED
        assert postgres.query("SELECT COUNT(*) FROM jobs") == ["0"]
        assert postgres.query("SELECT id FROM workspaces WHERE lock_holder IS NOT NULL") == [pushed]

        # No apply ran twice, and only a fault made one fail.
        applies = Counter(run for run, _ in evidence.applies())
        applied = {run for run, status in statuses.items() if status == "applied"}
        errored = statuses.keys() - applied
        assert set(applies.values()) == {1}
        assert applied <= applies.keys()
        for run in errored:
            log = api.log(run) + api.log(run, "apply")
            assert any(why in log for why in ("was lost", "worker stopped", "apply was stopped")), log
        assert len(errored) <= 6 * FAULTS
        assert errored or FAULTS < 2, "No fault met an apply."

        # Each apply was reported, and none triggered two runs.
        assert applied <= {payload["run_id"] for payload in receiver.payloads()}
        triggered = Counter(
            run["attributes"]["message"] for run in api.all(f"{ALL_RUNS}filter[source]=tfe-run-trigger&")
        )
        assert set(triggered.values()) == {1}

        # An agent that came back after its lease had ended stored its state.
        for run in late:
            assert "has stored the apply's state" in api.send("GET", f"runs/{run}/run-events")[1].decode()

        # Every acknowledged state is there, through either replica, and so is the result of every applied run.
        assert evidence.states
        for replica, (version, state) in itertools.product(replicas, evidence.states.items()):
            assert replica.api.send("GET", f"state-versions/{version}/download") == (200, state)
        recorded = set()
        for number in range(WORKSPACES):
            serials = []
            names = f"filter[organization][name]={ORGANIZATION}&filter[workspace][name]=w{number}"
            for version in api.all(f"state-versions?{names}&"):
                text = api.send("GET", f"state-versions/{version['id']}/download")[1]
                assert hashlib.md5(text).hexdigest() == version["attributes"]["md5"]
                serials.append(json.loads(text)["serial"])
                recorded.add(json.loads(text)["outputs"].get("run", {}).get("value"))
            assert serials == sorted(set(serials), reverse=True)
        assert applied <= recorded

        # Each workspace whose run was cut off works again.
        hit = {api.call("GET", f"runs/{run}")["relationships"]["workspace"]["data"]["id"] for run in errored}
        again = [api.create("runs", workspace=workspace) for workspace in hit]
        wait_for_runs(api)
        assert set(map(api.status, again)) <= {"applied"}

    print(f"{RUNS} runs in {WORKSPACES} workspaces took {seconds:.0f} s: {RUNS / seconds:.1f} a second.")
    print(f"{len(applied)} were applied and {len(errored)} cut off; {len(evidence.states)} states were pushed.")
    print(f"Faults: {dict(caused)}")
