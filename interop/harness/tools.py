"""Where the installed programs are."""

import os
from enum import Enum
from pathlib import Path

if not {"OXISOL", "OXISOL_INTEROP_CACHE"} <= os.environ.keys():
    raise RuntimeError("Start the suite with interop/run.")

TOOLS = Path(os.environ["OXISOL_INTEROP_CACHE"])
PROVIDER_MIRROR = TOOLS / "engines/plugins"
SERVERS = TOOLS / "servers"
NEIGHBOURS = TOOLS / "neighbours/bin"
PYTHON_NEIGHBOURS = TOOLS / "python-neighbours/bin"
REGISTRY = Path(os.environ["OXISOL"]).with_name("oxisol-test-registry")
REPOSITORY = Path(__file__).parents[2]
SYSTEM_PATH = "/usr/bin:/bin"


class Engine(Enum):
    OXISOL = Path(os.environ["OXISOL"])
    TERRAFORM = TOOLS / "engines/bin/terraform"
    TOFU = TOOLS / "engines/bin/tofu"

    def __str__(self) -> str:
        return self.name.lower()
