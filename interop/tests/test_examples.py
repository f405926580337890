"""Every example does what it does in Terraform."""

from pathlib import Path

import pytest

from harness.comparison import Comparison
from harness.tools import REPOSITORY

EXAMPLES = sorted(path for path in (REPOSITORY / "examples").iterdir() if path.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example(terraform: Comparison, example: Path) -> None:
    terraform.copy(example)
    terraform.apply()
    terraform.destroy()
