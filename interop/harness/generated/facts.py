"""What a run did, as small named values that can be compared one by one."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum

from harness import views
from harness.generated.run import Run
from harness.views import Json

# The subject, such as an instance's address, and then the path of a field.
Key = tuple[str, ...]
# The values are JSON texts, in which `true` differs from `1`.
Facts = dict[Key, str]

DIFF_HEADING = re.compile(r"  # ([^(]\S*)|(Plan:)")
END_OF_DIFF = re.compile(r"^(?:Warning: |Saved the plan to)", re.MULTILINE)


class Aspect(Enum):
    """In the order of comparison. A difference in one usually causes differences in those after it."""

    PLAN_STATUS = "plan status"
    ACTIONS = "actions"
    EXIT_CODE = "detailed exit code"
    PLAN_JSON = "plan JSON"
    RENDERED_DIFF = "rendered diff"
    APPLY_STATUS = "apply status"
    PROVISIONERS = "provisioners"
    STATE = "state"
    ORDER = "order"


def of(run: Run, aspect: Aspect) -> Facts:
    return dict(_flatten((), _subjects(run, aspect)))


def changes(run: Run) -> dict[str, Json]:
    """The plan's changes to resources, by the object that each is about."""
    return {_planned_object(entry): entry for entry in run.plan_json.get("resource_changes", [])}


def moves(run: Run) -> Iterator[tuple[str, str]]:
    """The old and the new address of each object that moves. A destroy does not list them, so ids must show them."""
    old_addresses = {}
    for resource in json.loads(run.case.state or "{}").get("resources", []):
        for instance in resource["instances"]:
            if "id" in instance["attributes"]:
                old_addresses[instance["attributes"]["id"]] = _stored_address(resource, instance)
    root_module = run.plan_json.get("prior_state", {}).get("values", {}).get("root_module", {})
    for entry in _resources(root_module):
        old_address = old_addresses.get(entry["values"].get("id"))
        if old_address and old_address != entry["address"]:
            yield old_address, entry["address"]


def _subjects(run: Run, aspect: Aspect) -> dict[str, Json]:
    match aspect:
        case Aspect.PLAN_STATUS:
            return {"plan": 0 if run.has_plan else run.plan.code}
        case Aspect.ACTIONS:
            return _actions(run)
        case Aspect.EXIT_CODE:
            return {"plan": run.plan.code}
        case Aspect.PLAN_JSON:
            return _plan(run)
        case Aspect.RENDERED_DIFF:
            return _rendered_diff(run.plan.stdout) if run.has_plan else {}
        case Aspect.APPLY_STATUS:
            return {"apply": run.apply.code} if run.apply else {}
        case Aspect.PROVISIONERS:
            return dict(Counter(run.provisioner_lines))
        case Aspect.STATE:
            return _state(run)
        case Aspect.ORDER:
            # Many orders are right, so `compare` holds Oxisol's to Terraform's graph instead.
            return {}


def _actions(run: Run) -> dict[str, Json]:
    actions = {}
    for name, entry in changes(run).items():
        if entry["change"]["actions"] != ["no-op"]:
            actions[name] = ", ".join(entry["change"]["actions"])
    return actions


def _plan(run: Run) -> dict[str, Json]:
    document = views.ordered(views.without_origin(run.plan_json))
    subjects: dict[str, Json] = {}
    for section in ("resource_changes", "resource_drift"):
        for entry in document.pop(section, []):
            subjects.setdefault(_planned_object(entry), {})[section] = entry
    sections = {
        "planned_values": document.pop("planned_values", {}),
        "prior_state": document.pop("prior_state", {}).get("values", {}),
    }
    for section, values in sections.items():
        for entry in _resources(values.get("root_module", {})):
            subjects.setdefault(_planned_object(entry), {})[section] = entry
        for name, output in values.get("outputs", {}).items():
            subjects.setdefault(f"output.{name}", {})[section] = output
    for name, change in document.pop("output_changes", {}).items():
        subjects.setdefault(f"output.{name}", {})["output_changes"] = change
    for check in document.pop("checks", []):
        subjects.setdefault(check["address"]["to_display"], {})["check_status"] = check["status"]
        for result in check.get("instances", []):
            subjects.setdefault(result["address"]["to_display"], {})["check_result"] = result
    return subjects | {"plan": document}


def _resources(module: Json) -> Iterator[Json]:
    yield from module.get("resources", [])
    for child in module.get("child_modules", []):
        yield from _resources(child)


def _planned_object(entry: Json) -> str:
    deposed = entry.get("deposed") or entry.get("deposed_key")
    return f"{entry['address']} (deposed {deposed})" if deposed else str(entry["address"])


def _rendered_diff(output: str) -> dict[str, Json]:
    lines_by_subject: dict[str, list[str]] = {}
    subject = "legend"
    for line in views.diff(END_OF_DIFF.split(output)[0]):
        if heading := DIFF_HEADING.match(line):
            subject = heading[1] or "totals and outputs"
        lines_by_subject.setdefault(subject, []).append(line)
    return lines_by_subject


def _state(run: Run) -> dict[str, Json]:
    # Each engine invents its own ids for new objects. Those that the case had already must stay where they belong.
    text = views.UUID.sub(lambda found: found[0] if found[0] in run.case.state else "(new id)", run.state)
    document = views.state(json.loads(text or "{}"))
    subjects = {f"output.{name}": output for name, output in document.pop("outputs", {}).items()}
    for resource in document.pop("resources", []):
        for instance in resource.pop("instances"):
            address = _stored_address(resource, instance)
            # The key of a deposed object is random, too.
            if instance.pop("deposed", None):
                address += f" (deposed {instance['attributes']['id']})"
            while address in subjects:
                address += " (again)"
            subjects[address] = instance | {"provider": resource["provider"]}
    for check in document.get("check_results") or []:
        subjects.setdefault(check["config_addr"], {})["check_status"] = check["status"]
        for result in check["objects"] or []:
            subjects.setdefault(result["object_addr"], {})["check_result"] = result
    return subjects


def _stored_address(resource: Json, instance: Json) -> str:
    address = f"{resource['type']}.{resource['name']}"
    if resource["mode"] == "data":
        address = f"data.{address}"
    if "module" in resource:
        address = f"{resource['module']}.{address}"
    if "index_key" in instance:
        address += f"[{json.dumps(instance['index_key'])}]"
    return address


def _flatten(key: Key, value: Json) -> Iterator[tuple[Key, str]]:
    if isinstance(value, dict) and (value or not key):
        for name, item in value.items():
            yield from _flatten((*key, name), item)
    else:
        yield key, json.dumps(value, sort_keys=True)
