"""Oxisol and the reference engine give the same summaries for each mistake in the tables of `interop/mistakes`."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import fence, mistakes, views
from harness.comparison import Comparison
from harness.mistakes import Mistake
from harness.project import Project, clean_environment
from harness.tools import Engine


@pytest.fixture(scope="module")
def proxies() -> Iterator[dict[str, str]]:
    """One fence for all cases, since stopping one takes longer than a case does."""
    with fence.start() as variables:
        yield variables


@pytest.mark.parametrize("mistake", mistakes.read_all(), ids=lambda mistake: mistake.name)
def test_a_mistake_has_the_same_summary(mistake: Mistake, tmp_path: Path, proxies: dict[str, str]) -> None:
    environment = clean_environment(tmp_path / "home") | proxies

    def summaries_by(engine: Engine) -> list[str]:
        result = mistake.make(Project(tmp_path / str(engine), environment, engine))
        return views.summaries(result.stdout, result.stderr) or [mistakes.NOTHING]

    expected = summaries_by(mistake.reference)
    found = summaries_by(Engine.OXISOL)

    assert views.summaries_agree(expected, mistake.summaries), f"{mistake.reference} says {expected}"
    if mistake.own_summaries:
        assert found == mistake.own_summaries
        assert not views.summaries_agree(expected, found), "the engines agree, so the case needs no `<` line"
    else:
        assert views.summaries_agree(expected, found), f"{mistake.reference} says {expected}, and Oxisol {found}"


@pytest.mark.usefixtures("moto")
def test_mistakes_that_need_a_cloud_provider(terraform: Comparison) -> None:
    terraform.write("""
        resource "aws_iam_user" "absent" { name = "absent" }
        import {
          to = aws_iam_user.absent
          id = "absent"
        }
    """)
    terraform.plan(expect=1)
    terraform.write("""
        resource "aws_s3_bucket_versioning" "none" { bucket = "a" }
        resource "aws_s3_bucket_versioning" "two" {
          bucket = "a"
          versioning_configuration { status = "Enabled" }
          versioning_configuration { status = "Enabled" }
        }
    """)
    terraform.plan(expect=1)
