"""Times the language server while `main.tf` of terraform-aws-eks is edited, with the schemas cached. Prints Markdown.

Exits with 1 if a goal is missed.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.tools import TOOLS, Engine
from timing import NOT_COPIED, Bench, isolated
from workloads import block

OXISOL = str(Engine.OXISOL.value)
# The module's others, `cloudinit` and the module `kms`, would need a network.
PROVIDERS = "".join(block(f'provider "{name}"') for name in ["aws", "null", "time", "tls"])
VARIABLES = """\
name               = "bench"
kubernetes_version = "1.33"
vpc_id             = "vpc-1"
subnet_ids         = ["subnet-1", "subnet-2", "subnet-3"]
addons             = { coredns = {}, kube-proxy = {}, vpc-cni = { before_compute = true } }
eks_managed_node_groups = {
  small  = { instance_types = ["t3.small"] }
  medium = { instance_types = ["t3.medium"] }
  large  = { instance_types = ["t3.large"] }
}
"""
# It is typed one character at a time, so most edits leave a syntax error or a wrong reference.
TYPED = (
    '  typed = { for name, group in var.eks_managed_node_groups : name => "${var.name}-${group.instance_types[0]}" }'
)
STARTS = 11
FIRST_GOAL_MS, EDIT_GOAL_MS, MEMORY_GOAL_MIB = 200, 50, 100
GROWTH_GOAL_MIB = 2
"""The allocator gives pages back in batches, so memory varies by about this much with no leak."""

Message = dict[str, Any]


class Editor:
    """Has `main.tf` open, with a `locals` block added at its top for typing in."""

    def __init__(self, server: subprocess.Popen[bytes], folder: Path) -> None:
        assert server.stdin
        assert server.stdout
        self.process_id, self.input, self.output = server.pid, server.stdin, server.stdout
        self.document = {"uri": (folder / "main.tf").as_uri()}
        self.version = 0
        self.line = ""
        self.ask("initialize", {"rootUri": folder.as_uri(), "capabilities": {}})
        self.send("initialized", {})
        text = "locals {\n\n}\n" + (folder / "main.tf").read_text()
        opened = self.document | {"languageId": "terraform", "version": 0, "text": text}
        self.send("textDocument/didOpen", {"textDocument": opened})

    def send(self, method: str, params: Message | None, **more: int) -> None:
        text = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%s" % (len(text), text))
        self.input.flush()

    def messages(self) -> Iterator[Message]:
        while header := self.output.readline():
            self.output.readline()
            yield json.loads(self.output.read(int(header.split()[1])))
        sys.exit("The server has ended.")

    def ask(self, method: str, params: Message | None) -> Any:  # noqa: ANN401
        self.send(method, params, id=1)
        return next(message for message in self.messages() if "id" in message)["result"]

    def errors(self) -> list[str]:
        """Waits for those of the current text."""
        published = (message["params"] for message in self.messages())
        current = next(it for it in published if it["uri"] == self.document["uri"] and it["version"] == self.version)
        return [it["message"] for it in current["diagnostics"] if it["severity"] == 1]

    def type_line(self, line: str) -> list[str]:
        self.version += 1
        change = {"range": {"start": position(0), "end": position(len(self.line))}, "text": line}
        changed = self.document | {"version": self.version}
        self.send("textDocument/didChange", {"textDocument": changed, "contentChanges": [change]})
        self.line = line
        return self.errors()

    def ask_at(self, method: str, column: int) -> Any:  # noqa: ANN401
        return self.ask(f"textDocument/{method}", {"textDocument": self.document, "position": position(column)})

    def mebibytes(self, field: str) -> float:
        lines = Path(f"/proc/{self.process_id}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def position(column: int) -> Message:
    return {"line": 1, "character": column}


@contextmanager
def editing(folder: Path, environment: dict[str, str]) -> Iterator[Editor]:
    pipe = subprocess.PIPE
    with subprocess.Popen([OXISOL, "lsp"], cwd=folder, env=environment, stdin=pipe, stdout=pipe) as server:
        editor = Editor(server, folder)
        if errors := editor.errors():
            sys.exit(f"The module has errors: {errors}")
        yield editor
        editor.ask("shutdown", None)
        editor.send("exit", None)


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def first_diagnostics(folder: Path, environment: dict[str, str]) -> float:
    start = time.perf_counter()
    with editing(folder, environment):
        return milliseconds_since(start)


def check_answers(editor: Editor) -> None:
    """A server that is fast because it does nothing must not pass."""
    has_no_error = not editor.type_line(TYPED)
    has_value = "bench-t3.small" in editor.ask_at("hover", 2)["contents"]["value"]
    has_schema = "Unsupported attribute" in "".join(editor.type_line("  typed = aws_eks_cluster.this[0].nme"))
    if not (has_no_error and has_value and has_schema):
        sys.exit("The server's answers are wrong.")


def measure(folder: Path, environment: dict[str, str], count: int) -> list[tuple[str, float, str, float | None]]:
    """What was measured, its figure, its unit and its goal."""
    # This fills the cache.
    first_diagnostics(folder, environment)
    first = statistics.median(first_diagnostics(folder, environment) for _ in range(STARTS))
    edits, completions, memory = [], [], []
    with editing(folder, environment) as editor:
        check_answers(editor)
        for length in itertools.islice(itertools.cycle(range(len(TYPED) + 1)), count):
            start = time.perf_counter()
            editor.type_line(TYPED[:length])
            edits.append(milliseconds_since(start))
            start = time.perf_counter()
            editor.ask_at("completion", length)
            completions.append(milliseconds_since(start))
            memory.append(editor.mebibytes("VmRSS"))
        peak = editor.mebibytes("VmHWM")
    tenth = count // 10
    growth = statistics.median(memory[-tenth:]) - statistics.median(memory[tenth : 2 * tenth])
    return [
        ("from the start to the first diagnostics", first, "ms", FIRST_GOAL_MS),
        ("from an edit to its diagnostics, median", statistics.median(edits), "ms", EDIT_GOAL_MS),
        ("the same, 99th percentile", statistics.quantiles(edits, n=100)[-1], "ms", EDIT_GOAL_MS),
        ("completion after that, median", statistics.median(completions), "ms", None),
        ("peak memory", peak, "MiB", MEMORY_GOAL_MIB),
        (f"growth over {count:,} edits, from the second tenth to the last", growth, "MiB", GROWTH_GOAL_MIB),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/lsp", description=__doc__)
    parser.add_argument("folder", type=Path, help="a clone of terraform-aws-modules/terraform-aws-eks at v21.19.0")
    parser.add_argument("--edits", type=int, default=10_000, help="how many, at least 10")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="oxisol-bench-") as home:
        environment = isolated(TOOLS / "engines", Path(home))
        folder = Path(home, "eks").resolve()
        Bench(OXISOL, environment, runs=1, timeout=900).prepare(OXISOL, folder, {"main.tf": PROVIDERS})
        shutil.copytree(options.folder, folder, ignore=NOT_COPIED, dirs_exist_ok=True)
        (folder / "terraform.tfvars").write_text(VARIABLES)
        rows = measure(folder, environment, options.edits)
    print("| measure | Oxisol | goal |\n| --- | --- | --- |")
    for name, figure, unit, goal in rows:
        print(f"| {name} | {figure:.1f} {unit} | {f'{goal} {unit}' if goal else ''} |")
    sys.exit(any(goal and figure > goal for _, figure, _, goal in rows))


if __name__ == "__main__":
    main()
