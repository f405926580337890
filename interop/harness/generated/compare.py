"""Finds where two runs of one case differ."""

import re

from harness import order
from harness.generated import deliberate, facts
from harness.generated.difference import Difference
from harness.generated.facts import Aspect
from harness.generated.run import Runs

ERROR_SUMMARY = re.compile(r"^Error: ([^:\n]+)", re.MULTILINE)


def first_differences(runs: Runs, last: Aspect = Aspect.ORDER) -> list[Difference]:
    """The unexplained differences in the first aspect that has any. Aspects after `last` are not compared."""
    for aspect in Aspect:
        found = _differences(runs, aspect)
        unexplained = [it for it in found if not deliberate.explains(it, runs)]
        if unexplained:
            return unexplained
        if found and aspect in (Aspect.PLAN_STATUS, Aspect.ACTIONS):
            # The engines do different things on purpose, so nothing after this can be expected to agree.
            break
        if aspect is last:
            break
    return []


def _differences(runs: Runs, aspect: Aspect) -> list[Difference]:
    if aspect is Aspect.ORDER:
        return [Difference(aspect, (violation,), None, None) for violation in _order_violations(runs)]
    expected = facts.of(runs.terraform, aspect)
    found = facts.of(runs.oxisol, aspect)
    keys = [key for key in sorted(expected.keys() | found.keys()) if expected.get(key) != found.get(key)]
    error = _first_error(runs, aspect)
    return [Difference(aspect, key, expected.get(key), found.get(key), error) for key in keys]


def _first_error(runs: Runs, aspect: Aspect) -> str:
    """It tells failures apart, so that a reduction does not end at another one than it began with."""
    if aspect not in (Aspect.PLAN_STATUS, Aspect.APPLY_STATUS):
        return ""
    for run in (runs.terraform, runs.oxisol):
        result = run.plan if aspect is Aspect.PLAN_STATUS else run.apply
        if result and (error := ERROR_SUMMARY.search(result.stderr)):
            return error[1]
    return ""


def _order_violations(runs: Runs) -> list[str]:
    if runs.terraform.apply is None or runs.oxisol.apply is None:
        return []
    progress = runs.oxisol.apply.stdout
    if len(order.START.findall(progress)) < 2:
        return []
    state = runs.terraform.case.state
    violations = order.violations(runs.terraform.graph, state, progress)
    # The graph that Terraform draws is not always the one that it applies. What Terraform does itself is allowed.
    allowed = order.violations(runs.terraform.graph, state, runs.terraform.apply.stdout)
    return [violation for violation in violations if violation not in allowed]
