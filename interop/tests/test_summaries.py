"""Oxisol and the reference engine give the same summaries for each mistake in the tables of `interop/mistakes`."""

from pathlib import Path

import pytest

from harness import mistakes, views
from harness.mistakes import Mistake
from harness.project import Project
from harness.tools import Engine


@pytest.mark.parametrize("mistake", mistakes.read_all(), ids=lambda mistake: mistake.name)
def test_a_mistake_has_the_same_summary(mistake: Mistake, tmp_path: Path, environment: dict[str, str]) -> None:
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
