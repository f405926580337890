"""Every example of one root module does what it does in Terraform. `test_roots.py` has the other."""

from pathlib import Path

import pytest

from harness.comparison import Comparison
from harness.tools import REPOSITORY

EXAMPLES = sorted(path.parent for path in REPOSITORY.glob("examples/*/main.tf"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example(terraform: Comparison, example: Path) -> None:
    terraform.copy(example)
    terraform.apply()
    terraform.destroy()
