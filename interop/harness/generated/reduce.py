"""Shrinks a case for as long as it keeps a difference."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from harness.generated import compare, facts, smaller
from harness.generated.case import Case
from harness.generated.difference import Difference
from harness.generated.facts import Aspect
from harness.generated.run import Engines


def reduce(engines: Engines, case: Case, difference: Difference) -> Case:
    """Gives a case from which no single part can be taken without losing the difference."""
    rejected: list[Case] = []

    def keeps_difference(candidate: Case) -> bool:
        if candidate in rejected:
            return False
        if _has_difference(engines, candidate, difference):
            return True
        rejected.append(candidate)
        return False

    while True:
        before = case
        for way in smaller.WAYS:
            case = _shrink(case, way, keeps_difference)
        if case == before:
            return case


def _shrink(case: Case, way: Callable[[Case], Iterator[Case]], keeps_difference: Callable[[Case], bool]) -> Case:
    candidates = list(way(case))
    position = 0
    while position < len(candidates):
        candidate = candidates[position]
        if candidate != case and keeps_difference(candidate):
            # The next part has taken this one's position. The parts before it were needed a moment ago, and wait for
            # the next round.
            case = candidate
            candidates = list(way(case))
        else:
            position += 1
    return case


def _has_difference(engines: Engines, case: Case, wanted: Difference) -> bool:
    with tempfile.TemporaryDirectory(prefix="oxisol-reduce-") as folder:
        runs = engines.prepare(case, Path(folder))
        # Oxisol is much quicker to ask, and its half of the difference rules out most candidates.
        if wanted.aspect is not Aspect.PLAN_STATUS and not runs.oxisol.has_plan:
            return False
        value = facts.of(runs.oxisol, wanted.aspect).get(wanted.key)
        if (value is None) != (wanted.oxisol is None) or replace(wanted, oxisol=value).kind != wanted.kind:
            return False
        found = compare.first_differences(runs, last=wanted.aspect)
        # The values may shrink with the case.
        return any(it.key == wanted.key and it.kind == wanted.kind for it in found)
