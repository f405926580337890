"""The parts of plans and states that two engines must agree on."""

import json
import re
from typing import Any

Json = Any

# Lists whose order Terraform does not fix.
UNORDERED = {"relevant_attributes", "sensitive_attributes", "replace_paths", "child_modules", "check_results", "checks"}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
SUMMARY = re.compile(r"^(?:Error|Warning): .*", re.MULTILINE)
DEPOSED_KEY = re.compile(r'(?<="deposed": ")[0-9a-f]{8}')


def plan(document: Json) -> Json:
    # Oxisol also notes the new address of a dependency that moves.
    if any("previous_address" in change for change in document.get("resource_changes", [])):
        document = document | {"prior_state": _without_dependencies(document["prior_state"])}
    return ordered(without_origin(document))


def without_origin(document: Json) -> Json:
    """Leaves out when a plan or a state was made, and by which version. Oxisol's is later than the peers'."""
    kept = {key: value for key, value in document.items() if key not in ("timestamp", "terraform_version")}
    if "prior_state" in kept:
        kept["prior_state"] = without_origin(kept["prior_state"])
    return kept


def _without_dependencies(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _without_dependencies(it) for name, it in value.items() if name != "depends_on"}
    return [_without_dependencies(it) for it in value] if isinstance(value, list) else value


def plan_essentials(document: Json) -> Json:
    """What OpenTofu and Terraform write alike."""
    changes = {it["address"]: it["change"] for it in document.get("resource_changes", [])}
    changes |= {f"output.{name}": change for name, change in document.get("output_changes", {}).items()}
    return {address: [change["actions"], change.get("after")] for address, change in changes.items()}


def diff(text: str) -> list[str]:
    """The rendered changes and their totals, without the prose, which is each engine's own."""
    lines = text.replace("Oxisol", "Terraform").splitlines()
    return [line for line in lines if re.match(r" +\S|-/\+|\+/-|Plan:|Changes to Outputs", line)]


def summaries(stdout: str, stderr: str) -> list[str]:
    """The distinct summaries of a command's errors and warnings, each with its severity.

    Terraform prints some errors as plain text. The first line of that text then stands for the summary.
    """
    found = sorted({line.strip() for line in SUMMARY.findall(stdout + "\n" + stderr)})
    if stderr.strip() and not SUMMARY.search(stderr):
        found.append("Error: " + stderr.strip().splitlines()[0].strip())
    return found


def summaries_agree(expected: list[str], found: list[str]) -> bool:
    """Whether Oxisol's summaries are the reference engine's.

    Oxisol may leave out errors, because it reports a mistake once and none of its consequences. It also ends a summary
    where Terraform's goes on with a cause, after a colon or a full stop, and puts the cause in the detail.
    """

    def is_expected(summary: str) -> bool:
        return any(it == summary or it.startswith((f"{summary}:", f"{summary}.", f"{summary}!")) for it in expected)

    def errors(lines: list[str]) -> list[str]:
        return [line for line in lines if line.startswith("Error: ")]

    if errors(expected):
        return bool(errors(found)) and all(map(is_expected, errors(found)))
    return sorted(found) == sorted(expected)


def state(document: Json) -> Json:
    return ordered({key: value for key, value in without_origin(document).items() if key not in ("lineage", "serial")})


def state_essentials(document: Json) -> Json:
    objects = {
        f"{resource.get('module')} {resource['type']}.{resource['name']} {it.get('index_key')}": it["attributes"]
        for resource in document["resources"]
        for it in resource["instances"]
    }
    return {"objects": objects, "outputs": document["outputs"]}


def without_ids(value: Json) -> Json:
    return json.loads(DEPOSED_KEY.sub("(key)", UUID.sub("(id)", json.dumps(value))))


def without_strings(value: Json, is_data: bool = False) -> Json:
    """Hides the text of attributes and outputs, and keeps their structure."""
    match value:
        case dict():
            return {key: without_strings(it, is_data or key in ("attributes", "value")) for key, it in value.items()}
        case list():
            return [without_strings(it, is_data) for it in value]
        case str() if is_data and value:
            return "(text)"
    return value


def text(value: Json) -> str:
    """Compared as text, `true` differs from `1`, and a failure shows a diff."""
    return json.dumps(value, indent=1, sort_keys=True)


def ordered(value: Json, key: str = "") -> Json:
    """A copy in which the lists that have no fixed order are sorted."""
    if isinstance(value, dict):
        return {name: ordered(it, name) for name, it in value.items()}
    if isinstance(value, list):
        items = [ordered(it) for it in value]
        return sorted(items, key=text) if key in UNORDERED else items
    return value
