"""Whether an apply kept to the order that Terraform's graph of the same plan demands."""

import re
from collections import defaultdict

EDGE = re.compile(r'"\[root\] (.+)" -> "\[root\] (.+)"')
START = re.compile(r"(\S+)(?: \(deposed object (\w+)\))?: (Creating|Modifying|Destroying)\.\.\.")
END = re.compile(r"(\S+)(?: \(deposed object (\w+)\))?: (Creation|Modifications|Destruction) complete")
NOT_IN_THE_GRAPH = "is not in Terraform's graph"


def violations(graph: str, state: str, progress: str) -> list[str]:
    """Takes the output of `terraform graph -plan`, the state before the apply, and what the apply printed."""
    # Each engine picks its own key for the object that a replacement deposes.
    graph = re.sub(r" deposed (\w+)", lambda found: found[0] if f'"{found[1]}"' in state else "", graph)
    needs = defaultdict(list)
    for later, earlier in EDGE.findall(graph.replace('\\"', '"')):
        needs[later].append(earlier)

    def node(address: str, deposed: str | None, verb: str) -> str:
        if not verb.startswith("Dest"):
            return address
        leftover = f"{address} (destroy deposed {deposed})"
        return leftover if leftover in needs else f"{address} (destroy)"

    lines = progress.splitlines()
    started = {node(*found.groups()): at for at, line in enumerate(lines) if (found := START.match(line))}
    ended = {node(*found.groups()): at for at, line in enumerate(lines) if (found := END.match(line))}
    found_wrong = [f"{name} {NOT_IN_THE_GRAPH}" for name in started if name not in needs]
    for name, start in started.items():
        pending, reached = [name], set[str]()
        while pending:
            fresh = set(needs.get(pending.pop(), [])) - reached
            reached |= fresh
            pending += fresh
        late = (other for other in sorted(reached) if other in started and ended.get(other, len(lines)) > start)
        found_wrong += [f"{name} did not wait for {other}" for other in late]
    return found_wrong
