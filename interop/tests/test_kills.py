"""`kill -9` at random moments of an apply. OXISOL_KILLS is how often in all, and OXISOL_KILL_SEED picks the story."""

import json
import os
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from harness import backends
from harness import minio as bucket
from harness.project import Project
from harness.tools import Engine

KILLS = int(os.environ.get("OXISOL_KILLS", "20"))
SEED = int(os.environ.get("OXISOL_KILL_SEED", "1"))
ROUNDS_BETWEEN_FULL_APPLIES = 10

# A new version updates a note, and replaces a file. No two versions of a file share a name, so files can be counted.
CONFIGURATION = """
    variable "versions" { type = map(map(string)) }
    variable "pause" { type = string }
    resource "local_file" "plain" {
      for_each = var.versions.plain
      filename = "objects/${each.value}"
      content  = each.value
    }
    resource "terraform_data" "pause" {
      triggers_replace = var.pause
      depends_on       = [local_file.plain]
      provisioner "local-exec" { command = "sleep 1" }
    }
    resource "terraform_data" "note" {
      for_each   = var.versions.note
      input      = each.value
      depends_on = [terraform_data.pause]
    }
    resource "local_file" "overlapping" {
      for_each = var.versions.overlapping
      filename = "objects/${each.value}"
      content  = each.value
      lifecycle { create_before_destroy = true }
    }
"""
ADDRESSES = {"plain": "local_file.plain", "overlapping": "local_file.overlapping", "note": "terraform_data.note"}
REPORT = re.compile(r'^(\S+"\])(?: \(deposed object (\w+)\))?: (Creation|Modifications|Destruction) complete', re.M)
IN_FLIGHT = re.compile(r"(\S+) \((?:create|update|delete)\)")

# Versions, by address and by deposed key, which is empty for the current object.
Objects = dict[tuple[str, str], str]


@dataclass
class Story:
    project: Project
    # Both give nothing where nothing is there.
    stored_state: Callable[[], bytes]
    stale_lock: Callable[[], str]
    chance: random.Random = field(default_factory=lambda: random.Random(SEED))
    tally: Counter[str] = field(default_factory=Counter)
    versions: dict[str, dict[str, str]] = field(default_factory=lambda: {group: {} for group in ADDRESSES})
    known: Objects = field(default_factory=dict)
    # The files that an operation which was named as in flight may have made or deleted.
    doubtful: set[str] = field(default_factory=set)
    # Estimates, in seconds, which follow the machine's speed.
    planning: float = 0.1
    applying: float = 0.2

    def wanted(self) -> dict[str, str]:
        return {f'{ADDRESSES[group]}["{key}"]': it for group, keys in self.versions.items() for key, it in keys.items()}

    def files(self) -> set[str]:
        return {path.name for path in self.project.folder.glob("objects/*")}

    def change(self, number: int) -> None:
        for group, keys in self.versions.items():
            for key in self.chance.sample("abcdefghijkl", 5):
                keys[key] = f"{group}-{key}-{number}"
                if self.chance.random() < 0.3:
                    del keys[key]
        # Only in the round before a full apply.
        pause = str((number + 1) // ROUNDS_BETWEEN_FULL_APPLIES)
        self.project.write(json.dumps({"versions": self.versions, "pause": pause}), "terraform.tfvars.json")

    def apply_and_kill(self) -> str:
        """Gives what was printed by then."""
        is_early, share = self.chance.random() < 0.15, self.chance.random()
        started, printed = time.monotonic(), ""
        with self.project.start("apply", "-auto-approve", "-no-color") as process:
            assert process.stdout
            assert process.stderr
            if is_early:
                time.sleep(share * self.planning)
            else:
                while "Plan: " not in printed and (line := process.stdout.readline()):
                    printed += line
                self.planning = time.monotonic() - started
                # The pause lasts until about the first snapshot.
                time.sleep(share * self.applying + ("# terraform_data.pause" in printed))
            process.kill()
            printed += process.stdout.read()
            assert process.wait() in (0, -signal.SIGKILL), printed + process.stderr.read()
        self.applying *= 0.7 if process.returncode == 0 else 1.07
        self.tally["kills" if process.returncode else "applies that ended first"] += 1
        return printed

    def check(self, printed: str) -> None:
        stored = objects_in(self.stored_state())
        pulled = self.project.run("state", "pull")
        before, now, wanted = self.known, objects_in(pulled.stdout.encode()), self.wanted()
        assert "not replayed" not in pulled.stderr
        for address, deposed, operation in REPORT.findall(printed):
            self.tally[operation.lower()] += 1
            if operation != "Destruction":
                assert now.get((address, "")) == wanted[address], f"{address} was lost:\n{printed}"
            elif deposed:
                assert (address, deposed) not in now, f"{address} came back:\n{printed}"
            else:
                assert now.get((address, "")) in (None, wanted.get(address)), f"{address} came back:\n{printed}"
        for address, version in wanted.items():
            if address.startswith("terraform_data") and (address, "") in before:
                assert now.get((address, "")) in (before[address, ""], version), f"{address} was lost:\n{printed}"

        named = set(IN_FLIGHT.findall(pulled.stderr))
        self.doubtful |= {version for (address, _), version in before.items() if address in named}
        self.doubtful |= {version for address, version in wanted.items() if address in named}
        recorded = {version for (address, _), version in now.items() if address.startswith("local_file")}
        unexplained = (self.files() ^ recorded) - self.doubtful
        assert not unexplained, f"The files and the state differ in {unexplained}:\n{printed}{pulled.stderr}"
        self.tally.update({"named as in flight": len(named), "states that needed the journal": stored != now})
        self.known = now

    def converge(self) -> None:
        self.project.apply()
        self.known = objects_in(self.stored_state())
        assert self.known == {(address, ""): version for address, version in self.wanted().items()}
        wanted = {*self.versions["plain"].values(), *self.versions["overlapping"].values()}
        assert wanted <= self.files() <= wanted | self.doubtful
        for orphan in self.files() - wanted:
            (self.project.folder / "objects" / orphan).unlink()
        self.doubtful.clear()
        assert not list(self.project.folder.rglob("*.journal"))
        self.tally["full applies"] += 1

    def play(self, kills: int) -> None:
        self.project.write(CONFIGURATION)
        self.project.run("init")
        number = 0
        while self.tally["kills"] < kills:
            self.change(number)
            if number % ROUNDS_BETWEEN_FULL_APPLIES == 0:
                self.converge()
            else:
                self.check(self.apply_and_kill())
                if lock := self.stale_lock():
                    self.project.run("force-unlock", "-force", lock)
            number += 1
        self.converge()
        self.project.run("plan", "-detailed-exitcode", "-lock-timeout=1m", by=Engine.TERRAFORM)
        print(f"seed {SEED}: {dict(self.tally)}")


def objects_in(state: bytes) -> Objects:
    return {
        (f'{resource["type"]}.{resource["name"]}["{instance["index_key"]}"]', instance.get("deposed", "")): (
            instance["attributes"].get("content") or instance["attributes"]["input"]["value"]
        )
        for resource in (json.loads(state)["resources"] if state.strip() else [])
        for instance in resource["instances"]
        if resource["name"] in ADDRESSES
    }


def test_kills_on_a_local_state(project: Project) -> None:
    path = project.folder / "terraform.tfstate"
    Story(project, lambda: path.read_bytes() if path.exists() else b"", lambda: "").play(KILLS // 2)


def test_kills_on_s3(project: Project, minio: str, moto: str) -> None:
    backend, s3 = backends.on_minio(minio, moto, use_lockfile=True), bucket.client("s3", minio)
    backend.configure(project)

    def get(suffix: str) -> bytes:
        try:
            return bytes(
                s3.get_object(Bucket=bucket.BUCKET, Key=f"{backend.arguments()['key']}{suffix}")["Body"].read()
            )
        except s3.exceptions.NoSuchKey:
            return b""

    Story(project, lambda: get(""), lambda: json.loads(get(".tflock") or "{}").get("ID", "")).play(KILLS - KILLS // 2)
