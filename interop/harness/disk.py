"""A small disk, which only a mount namespace of its own sees."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Disk:
    seen_from_here: Path
    # Runs the command that follows it in that namespace.
    enter: tuple[str, ...]


@contextmanager
def mounted(folder: Path, size: str) -> Iterator[Disk]:
    script = 'mkdir "$0" && mount -t tmpfs -o "size=$1" none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder), size]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        assert holder.stdout.readline(), "The suite needs user namespaces."
        enter = ("nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials")
        yield Disk(Path(f"/proc/{holder.pid}/root{folder}"), enter)
