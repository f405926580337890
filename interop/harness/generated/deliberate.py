"""The differences that docs/compatibility.md lists. Each rule accepts as little as it can."""

import json
import re

from harness import order
from harness.generated import facts
from harness.generated.difference import Difference
from harness.generated.facts import Aspect
from harness.generated.run import Run, Runs

INSTANCE_KEY = re.compile(r"\[[^\]]*\]")
FORGOTTEN_NAME = re.compile(r"from = \S+\.(\w+)\n *lifecycle \{ destroy = false")
VERBS = {"create": "Creating", "update": "Modifying", "delete": "Destroying"}
PLANNED_FAILURE = re.compile(r"exit 1|postcondition")


def explains(difference: Difference, runs: Runs) -> bool:
    return any(rule(difference, runs) for rule in RULES)


def orders_what_terraform_calls_a_cycle(difference: Difference, runs: Runs) -> bool:
    """The generated configurations have no cycle, so only the order of deletes can give Terraform one."""
    if difference.aspect is not Aspect.PLAN_STATUS or "Error: Cycle: " not in runs.terraform.plan.stderr:
        return False
    if not any("delete" in entry["change"]["actions"] for entry in facts.changes(runs.oxisol).values()):
        return False
    return _applies_as_configured(runs.oxisol)


def gives_a_destroy_provisioner_the_other_kind_of_key(difference: Difference, runs: Runs) -> bool:
    """After a change between `count` and `for_each`, Terraform has no key for the old instances' provisioners.

    Its apply stops there and Oxisol's goes on, so all that follows differs too.
    """
    if difference.aspect not in (Aspect.APPLY_STATUS, Aspect.PROVISIONERS, Aspect.STATE):
        return False
    applied = runs.terraform.apply
    if applied is None or "Error: Unknown variable" not in applied.stderr:
        return False
    configuration = "".join(runs.terraform.case.files.values())
    for entry in facts.changes(runs.terraform).values():
        if entry["change"]["actions"] != ["delete"] or "index" not in entry:
            continue
        other_key = "each.key" if isinstance(entry["index"], int) else "count.index"
        if f"echo destroy {entry['name']} ${{{other_key}}}" in configuration:
            return _applies_as_configured(runs.oxisol)
    return False


def _applies_as_configured(run: Run) -> bool:
    """Where there is no apply to compare with, Oxisol's may still fail only if the configuration says so."""
    may_fail = any(PLANNED_FAILURE.search(text) for text in run.case.files.values())
    return run.apply is not None and (run.apply.code == 0 or (run.apply.code == 1 and may_fail))


def forgets_in_a_destroy(difference: Difference, runs: Runs) -> bool:
    """A destroy spares an object under a pending `removed` block with `destroy = false`."""
    case = runs.oxisol.case
    if difference.aspect is not Aspect.ACTIONS or "-destroy" not in case.flags:
        return False
    if difference.terraform != '"delete"' or difference.oxisol != '"forget"':
        return False
    spared_names = FORGOTTEN_NAME.findall("".join(case.files.values()))
    return any(re.search(rf"\b{name}\b", difference.subject) for name in spared_names)


def follows_a_moved_dependency(difference: Difference, runs: Runs) -> bool:
    """The stored dependencies of an object gain the new address of each of them that moves."""
    if difference.field not in (("dependencies",), ("prior_state", "depends_on")):
        return False
    expected = set(json.loads(difference.terraform or "[]"))
    found = set(json.loads(difference.oxisol or "[]"))
    gained = set()
    for source, target in facts.moves(runs.terraform):
        if INSTANCE_KEY.sub("", source) in expected:
            gained.add(INSTANCE_KEY.sub("", target))
    return expected < found <= expected | gained


def keeps_a_moved_dependency_after_a_failure(difference: Difference, runs: Runs) -> bool:
    """The delete of a moved object still waits for its stored dependents, so it does not start if one of them fails."""
    applied = runs.oxisol.apply
    if difference.aspect is not Aspect.STATE or difference.terraform is not None:
        return False
    if applied is None or applied.code != 1:
        return False
    sources = [source for source, target in facts.moves(runs.terraform) if target == difference.address]
    if not sources:
        return False
    dependencies = set()
    for resource in json.loads(runs.oxisol.case.state)["resources"]:
        for instance in resource["instances"]:
            dependencies.update(instance.get("dependencies", []))
    return any(INSTANCE_KEY.sub("", source) in dependencies for source in sources)


def provisions_a_removal_in_a_child_module(difference: Difference, runs: Runs) -> bool:
    """Terraform runs a `removed` block's provisioner only in the root module. Oxisol runs it in any module."""
    if difference.aspect is not Aspect.PROVISIONERS or difference.terraform is not None:
        return False
    occasion, _, name = difference.subject.partition(" ")
    child_modules = [text for path, text in runs.oxisol.case.files.items() if path != "main.tf"]
    if occasion != "removed" or not any(f"echo removed {name} " in text for text in child_modules):
        return False
    entries = [entry for entry in facts.changes(runs.terraform).values() if entry["name"] == name]
    deletes = sum(entry["change"]["actions"] == ["delete"] for entry in entries)
    return int(difference.oxisol or 0) <= deletes


def carries_out_all_of_a_targeted_plan(difference: Difference, runs: Runs) -> bool:
    """Under `-target`, Terraform may report success without starting an operation that it has planned."""
    if difference.aspect not in (Aspect.PROVISIONERS, Aspect.STATE, Aspect.ORDER):
        return False
    applied = runs.terraform.apply
    is_targeted = any(flag.startswith("-target=") for flag in runs.terraform.case.flags)
    if not is_targeted or applied is None or applied.code != 0:
        return False
    started = {(address, verb) for address, _, verb in order.START.findall(applied.stdout)}
    for entry in facts.changes(runs.terraform).values():
        planned = {(entry["address"], VERBS[action]) for action in entry["change"]["actions"] if action in VERBS}
        if planned <= started:
            continue
        if difference.aspect is Aspect.STATE and difference.address == entry["address"]:
            return True
        if difference.aspect is Aspect.PROVISIONERS and entry["name"] in difference.subject.split():
            return difference.terraform is None
        if difference.address == entry["address"] and difference.subject.endswith(order.NOT_IN_THE_GRAPH):
            return True
    return False


def plans_no_delete_in_an_untargeted_module_instance(difference: Difference, runs: Runs) -> bool:
    """Terraform plans these deletes whichever instance of the module is targeted, and then does not start them."""
    applied = runs.terraform.apply
    is_targeted = any(flag.startswith("-target=") for flag in runs.terraform.case.flags)
    if difference.aspect is not Aspect.ACTIONS or difference.oxisol is not None or not is_targeted or applied is None:
        return False
    if any(address == difference.address for address, _, _ in order.START.findall(applied.stdout)):
        return False
    entries = [entry for entry in facts.changes(runs.terraform).values() if entry["address"] == difference.address]
    return any(entry.get("action_reason") == "delete_because_no_module" for entry in entries)


def applies_a_refresh_with_nothing_to_change(difference: Difference, runs: Runs) -> bool:
    """Terraform refuses a saved `-refresh-only` plan that is not `applyable`, even if it holds moves."""
    applied = runs.terraform.apply
    if difference.aspect not in (Aspect.APPLY_STATUS, Aspect.STATE) or "-refresh-only" not in runs.terraform.case.flags:
        return False
    return applied is not None and "non-applyable" in applied.stderr and _applies_as_configured(runs.oxisol)


def evaluates_less_for_a_destroy(difference: Difference, runs: Runs) -> bool:
    """Terraform precedes a destroy with a whole plan, which shows in the outputs and data sources of its JSON."""
    if difference.aspect is not Aspect.PLAN_JSON or "-destroy" not in runs.terraform.case.flags:
        return False
    return difference.subject.startswith(("output.", "data.")) or ".data." in difference.subject


def hides_copies_of_secrets(difference: Difference, runs: Runs) -> bool:
    """Oxisol hides a computed attribute that repeats a sensitive argument. The plan's JSON must agree all the same."""
    if difference.aspect is not Aspect.RENDERED_DIFF or difference.terraform is None or difference.oxisol is None:
        return False
    hidden = "(sensitive value)"
    return difference.oxisol.count(hidden) > difference.terraform.count(hidden)


RULES = (
    orders_what_terraform_calls_a_cycle,
    gives_a_destroy_provisioner_the_other_kind_of_key,
    forgets_in_a_destroy,
    follows_a_moved_dependency,
    keeps_a_moved_dependency_after_a_failure,
    provisions_a_removal_in_a_child_module,
    carries_out_all_of_a_targeted_plan,
    plans_no_delete_in_an_untargeted_module_instance,
    applies_a_refresh_with_nothing_to_change,
    evaluates_less_for_a_destroy,
    hides_copies_of_secrets,
)
