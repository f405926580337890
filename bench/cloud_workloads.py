"""The stacks and the APIs of the cloud benchmark."""

import json
from dataclasses import dataclass, replace

from harness.slow_api import Behaviour, long_tail, steady
from workloads import APPLY, PLAN, aws_provider, block

USUAL = Behaviour(latency=steady(0.1))


@dataclass(frozen=True)
class Stack:
    source: str
    is_applied_first: bool = True


@dataclass(frozen=True)
class Case:
    about: str
    stack: Stack
    api: Behaviour = USUAL
    command: str = PLAN
    own_flags: str = ""
    """For Oxisol only."""
    has_peers: bool = True
    """Without them, Oxisol is compared only with itself at -parallelism=10."""


def parameters(name: str, count: int, value: str, *lines: str) -> str:
    arguments = [f"count = {count}", f'name = "/{name}/p${{count.index}}"', 'type = "String"']
    return block(f'resource "aws_ssm_parameter" "{name}"', *arguments, f"insecure_value = {value}", *lines)


def layers(depth: int, width: int, *provider_lines: str) -> Stack:
    """Each layer refers to the one before. The first instance of the last layer holds a variable."""
    source = aws_provider(*provider_lines) + block('variable "release"', 'default = "a"')
    below = '"base"'
    for layer in range(depth):
        value = f"count.index == 0 ? var.release : {below}" if layer == depth - 1 else below
        source += parameters(f"layer{layer}", width, value)
        below = f"aws_ssm_parameter.layer{layer}[count.index].name"
    return Stack(source)


def mixed_types(count: int) -> Stack:
    groups = block('resource "aws_cloudwatch_log_group" "all"', f"count = {count}", 'name = "g${count.index}"')
    repositories = block('resource "aws_ecr_repository" "all"', f"count = {count}", 'name = "r${count.index}"')
    return Stack(aws_provider() + parameters("all", count, '"x"') + groups + repositories)


def by_service(request: bytes) -> float:
    if b"AmazonSSM." in request:
        return 0.02
    return 0.1 if b"Logs_" in request else 0.5


def slow_chain() -> Stack:
    """Many quick creates, and a chain of slow ones whose names sort last. A description gives a create's seconds."""
    source = aws_provider() + parameters("alarm", 100, '"x"', 'description = "1"')
    source += parameters("network", 1, '"x"', 'description = "2"')
    source += parameters("primary", 1, "aws_ssm_parameter.network[0].name", 'description = "6"')
    source += parameters("standby", 1, "aws_ssm_parameter.primary[0].name", 'description = "4"')
    return Stack(source, is_applied_first=False)


def as_described(request: bytes) -> float:
    if b"AmazonSSM.PutParameter" not in request:
        return 0.1
    return float(json.loads(request.partition(b"\r\n\r\n")[2])["Description"])


LARGE = layers(10, 100)
MEDIUM = layers(6, 100)
EDIT = " -var release=b"

CASES = {
    "small": Case("48 resources, 12 deep", layers(12, 4)),
    "large": Case("1,000 resources, 10 deep", LARGE),
    "minimal": Case("the same with one edit, `-minimal-refresh`", LARGE, USUAL, PLAN + EDIT, "-minimal-refresh"),
    "edit": Case("the same, applying one edit", LARGE, USUAL, APPLY + EDIT),
    "first-apply": Case("100 creates and a slow chain", slow_chain(), Behaviour(as_described), APPLY),
    "throttled": Case("600 resources, 60 requests a second", MEDIUM, replace(USUAL, rate=60)),
    "long-tail": Case("20 to 500 ms, with a long tail", MEDIUM, Behaviour(long_tail), has_peers=False),
    "late-limit": Case(
        "60 requests a second from halfway", MEDIUM, replace(USUAL, rate=60, limited_after=900), has_peers=False
    ),
    "capped": Case("at most 16 requests at once", MEDIUM, replace(USUAL, at_once=16), has_peers=False),
    "no-retries": Case(
        "at most 16 at once, and no retry of a 429",
        layers(6, 100, "max_retries = 1"),
        replace(USUAL, at_once=16),
        has_peers=False,
    ),
    "mixed": Case("types of 20, 100 and 500 ms", mixed_types(200), Behaviour(by_service), has_peers=False),
}
