"""The ways to take one part out of a case. Many of the results are not valid, and `reduce` drops those."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from harness.generated.case import Case

BLOCK_NAME = re.compile(r"\bb\d+\b")
# These blocks are valid only with all of their addresses.
WHOLE_BLOCKS = ("moved {", "removed {", "import {")
# To take one of these lines out cannot give a valid configuration.
REQUIRED = re.compile(r" *(source|from|to|id|value|backend|config|command|condition|error_message) =")


def without_a_flag(case: Case) -> Iterator[Case]:
    for flag in case.flags:
        yield replace(case, flags=tuple(other for other in case.flags if other != flag))


def without_a_name(case: Case) -> Iterator[Case]:
    """Takes out a block, all that mentions it, and its objects in the state."""
    names = BLOCK_NAME.findall("".join(case.files.values()) + case.state)
    for name in sorted(set(names)):
        mention = re.compile(rf"(?<!/)\b{name}\b")
        files = {path: _without_mentions(text, mention) for path, text in case.files.items()}
        flags = tuple(flag for flag in case.flags if not mention.search(flag))
        yield _without_unused_files(Case(files, _state_without_mentions(case.state, mention), flags))


def without_a_block(case: Case) -> Iterator[Case]:
    return _without_a_statement(case, lambda line: not line.startswith(" "))


def without_a_nested_line(case: Case) -> Iterator[Case]:
    return _without_a_statement(case, lambda line: line.startswith(" "))


def without_a_part_of_the_state(case: Case) -> Iterator[Case]:
    if not case.state:
        return
    yield replace(case, state="")
    state = json.loads(case.state)
    if state["outputs"]:
        yield replace(case, state=json.dumps(state | {"outputs": {}}, indent=2))
    lists = [state["resources"]]
    for resource in state["resources"]:
        if len(resource["instances"]) > 1:
            lists.append(resource["instances"])
        lists += [instance.get("dependencies", []) for instance in resource["instances"]]
    for items in lists:
        for position in range(len(items)):
            item = items.pop(position)
            yield replace(case, state=json.dumps(state, indent=2))
            items.insert(position, item)


# Those that take out the most come first.
WAYS: tuple[Callable[[Case], Iterator[Case]], ...] = (
    without_a_name,
    without_a_flag,
    without_a_nested_line,
    without_a_block,
    without_a_part_of_the_state,
)


def _without_a_statement(case: Case, is_wanted: Callable[[str], bool]) -> Iterator[Case]:
    for path, text in case.files.items():
        if not path.endswith(".tf"):
            continue
        lines = text.splitlines(keepends=True)
        for start, line in enumerate(lines):
            if is_wanted(line) and line.strip() not in ("}", "]") and not REQUIRED.match(line):
                rest = "".join(lines[:start] + lines[_end_of_statement(lines, start) :])
                yield _without_unused_files(replace(case, files=case.files | {path: rest}))


def _end_of_statement(lines: list[str], start: int) -> int:
    """The position after a block, an argument or an item, with all that is nested in it."""
    line = lines[start].rstrip()
    if not line.endswith(("{", "[")):
        return start + 1
    indentation = line.removesuffix(line.lstrip())
    closing = "}" if line.endswith("{") else "]"
    return lines.index(f"{indentation}{closing}\n", start) + 1


def _without_mentions(text: str, mention: re.Pattern[str]) -> str:
    lines = text.splitlines(keepends=True)
    kept = []
    position = 0
    while position < len(lines):
        line = lines[position]
        end = _end_of_statement(lines, position)
        searched = "".join(lines[position:end]) if line.startswith(WHOLE_BLOCKS) else line
        if mention.search(searched):
            position = end
        else:
            kept.append(line)
            position += 1
    return "".join(kept)


def _state_without_mentions(text: str, mention: re.Pattern[str]) -> str:
    if not text:
        return text
    state = json.loads(text)
    state["resources"] = [it for it in state["resources"] if not mention.search(f"{it.get('module')} {it['name']}")]
    state["outputs"] = {name: output for name, output in state["outputs"].items() if not mention.search(name)}
    for resource in state["resources"]:
        for instance in resource["instances"]:
            if "dependencies" in instance:
                instance["dependencies"] = [it for it in instance["dependencies"] if not mention.search(it)]
    return json.dumps(state, indent=2)


def _without_unused_files(case: Case) -> Case:
    folders = {module["Dir"] for module in case.modules()}
    files = {path: text for path, text in case.files.items() if (posixpath.dirname(path) or ".") in folders}
    return replace(case, files=files)
