"""All that one plan and apply start from, and its form as a folder."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.generated.hcl import UPSTREAM_STATE

STATE = "terraform.tfstate"
FLAGS = "flags"
MODULE_CALL = re.compile(r'^module "(\w+)" \{\n\s*source\s*= "(.+)"', re.MULTILINE)


@dataclass(frozen=True)
class Case:
    files: dict[str, str]
    state: str
    """Empty if there is none yet."""
    flags: tuple[str, ...]

    @staticmethod
    def read(folder: Path) -> "Case":
        paths = [*folder.rglob("*.tf"), *folder.glob(UPSTREAM_STATE)]
        files = {str(path.relative_to(folder)): path.read_text() for path in sorted(paths)}
        return Case(files, read_if_present(folder / STATE), tuple(read_if_present(folder / FLAGS).split()))

    def write(self, folder: Path) -> None:
        # With this list of the modules in place, Terraform needs no `init`.
        files = self.files | {".terraform/modules/modules.json": json.dumps({"Modules": list(self.modules())})}
        if self.state:
            files[STATE] = self.state
        if self.flags:
            files[FLAGS] = "\n".join(self.flags) + "\n"
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def modules(self, key: str = "", source: str = "", folder: str = ".") -> Iterator[dict[str, str]]:
        """A module and all that it calls, as `init` lists them."""
        yield {"Key": key, "Source": source, "Dir": folder}
        text = self.files[posixpath.normpath(f"{folder}/main.tf")]
        for name, child_source in MODULE_CALL.findall(text):
            child_key = f"{key}.{name}" if key else name
            yield from self.modules(child_key, child_source, posixpath.normpath(f"{folder}/{child_source}"))


def read_if_present(path: Path) -> str:
    return path.read_text() if path.exists() else ""
