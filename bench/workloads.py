"""The projects that the benchmark generates, and the commands that it times in each."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

Files = dict[str, str]

PLAN = "plan -input=false -no-color"
APPLY = "apply -auto-approve -input=false -no-color"
LIFECYCLE = {"plan": PLAN, "apply": APPLY, "replan": PLAN, "destroy": "destroy -auto-approve -input=false -no-color"}


@dataclass
class Workload:
    about: str
    size: int
    files: Callable[[int], Files]
    commands: dict[str, str] = field(default_factory=lambda: {"plan": PLAN})
    """Timed in this order. Each starts from the state that the one before it left."""
    applied: Callable[[int], Files] | None = None
    """A configuration whose state the commands start from."""
    is_cold: bool = False
    """Each run starts with an empty per-user cache."""
    source: Path | None = None
    """A folder to copy, for a project that is not generated."""
    arguments: Callable[[int], str] = lambda _: ""
    """Added to each command."""
    error: str = ""
    """If the commands are meant to fail, a text that their first error holds."""
    has_quadratic_state: bool = False
    """The state's format makes it grow with the square of the size, so the cost is held to the state's growth."""


def project(source: Path) -> Workload:
    return Workload("", 1, lambda _: {}, {"validate": "validate", "plan": PLAN}, source=source)


def numbers(count: int) -> str:
    """An expression for 0 to count - 1; range() alone stops at 1,024."""
    if count <= 1024:
        return f"range({count})"
    return f"flatten([for low in range(0, {count}, 1000) : range(low, min(low + 1000, {count}))])"


def block(header: str, *lines: str) -> str:
    return header + " {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def data(name: str, *lines: str) -> str:
    return block(f'resource "terraform_data" "{name}"', *lines)


def seats(count: int) -> str:
    return block(
        "locals",
        f'rooms = {{ for n in {numbers(max(1, count // 10))} : "room-${{n}}" => formatlist("seat-%d", range(10)) }}',
        "pairs = flatten([for room, seats in local.rooms : [for seat in seats : { room = room, seat = seat }]])",
        'seats = { for pair in local.pairs : "${pair.room}/${pair.seat}" => pair }',
    )


def loops(size: int) -> Files:
    return {"main.tf": seats(size) + data("seat", "for_each = local.seats", "input = each.value")}


def linked(size: int) -> Files:
    ticket = data("ticket", "for_each = local.seats", "input = terraform_data.seat[each.key].id")
    return {"main.tf": loops(size // 2)["main.tf"] + ticket}


def modules(size: int) -> Files:
    call = block('module "site"', 'source = "./site"', "for_each = local.seats", "place = each.value")
    site = (
        block('variable "place"', "type = object({ room = string, seat = string, hosts = optional(number, 2) })")
        + data("network", 'input = merge(var.place, { range = cidrsubnet("10.0.0.0/8", 8, length(var.place.room)) })')
        + data("host", "count = var.place.hosts", 'input = [terraform_data.network.id, "host-${count.index}"]')
        + data("front", "input = jsonencode(terraform_data.host[*].id)")
        + block('output "id"', "value = terraform_data.front.id")
    )
    ids = block('output "ids"', "value = values(module.site)[*].id")
    return {"main.tf": seats(size // 4) + call + ids, "site/main.tf": site}


def random_ids(size: int) -> Files:
    ids = block('resource "random_id" "seat"', "for_each = local.seats", "byte_length = 8", "keepers = each.value")
    return {"main.tf": seats(size) + ids}


def aws_provider(*lines: str) -> str:
    skips = (
        f"skip_{check} = true" for check in ("credentials_validation", "metadata_api_check", "requesting_account_id")
    )
    return block('provider "aws"', 'region = "eu-west-1"', 'access_key = "test"', 'secret_key = "test"', *skips, *lines)


def aws(size: int) -> Files:
    groups = block('resource "aws_iam_group" "seat"', "for_each = local.seats", 'name = replace(each.key, "/", "-")')
    return {"main.tf": seats(size) + aws_provider() + groups}


def aliases(size: int) -> Files:
    def account(n: int) -> str:
        group = block(f'resource "aws_iam_group" "g{n}"', f"provider = aws.a{n}", f'name = "g{n}"')
        return aws_provider(f'alias = "a{n}"') + group

    return {"main.tf": "".join(map(account, range(size)))}


def table(size: int) -> str:
    return block("locals", f'table = {{ for n in {numbers(size)} : "k${{n}}" => {{ port = n, name = "n${{n}}" }} }}')


def shared_map(size: int) -> Files:
    call = block(
        'module "user"', 'source = "./user"', f"count = {size // 10}", "table = local.table", "n = count.index"
    )
    user = (
        block('variable "table"', "type = map(object({ port = number, name = string, open = optional(bool, true) }))")
        + block('variable "n"')
        + data("entry", 'input = var.table["k${var.n}"]')
    )
    return {"main.tf": table(size) + call, "user/main.tf": user}


def lookups(size: int) -> Files:
    found = block(
        "locals",
        "names = [for entry in local.table : entry.name]",
        "found = { for key, entry in local.table : key => [",
        "  lookup(local.table, key, null), contains(local.names, entry.name), contains(keys(local.table), key),",
        '  try(local.table["no-${key}"].port, 0), merge(local.table, { extra = null })[key],',
        '  merge(entry, { k = key }), lookup(merge(local.table, { (key) = null }), "k0"),',
        "] }",
    )
    return {"main.tf": table(size) + found + block('output "digest"', "value = md5(jsonencode(local.found))")}


def module_order(size: int) -> Files:
    first = block('module "first"', 'source = "./part"')
    second = block('module "second"', 'source = "./part"', "depends_on = [module.first]")
    part = "".join(data(f"r{n}", f"count = {size // 20}", "input = count.index") for n in range(10))
    return {"main.tf": first + second, "part/main.tf": part}


def deep(size: int) -> Files:
    files = {
        "level10/main.tf": block('variable "v"') + data("leaf", f"count = {max(1, size // 1024)}", "input = var.v")
    }
    files["level10/main.tf"] += block('output "ids"', "value = terraform_data.leaf[*].id")
    for level in range(10):
        source = f'source = "{".." if level else "."}/level{level + 1}"'
        files[f"level{level}/main.tf" if level else "main.tf"] = (
            block('variable "v"', 'default = "x"')
            + block('module "inner"', source, "count = 2", 'v = "${var.v}${count.index}"')
            + block('output "ids"', "value = flatten(module.inner[*].ids)")
        )
    return files


def chain(size: int) -> Files:
    links = (data(f"r{n}", f"input = terraform_data.r{n - 1}.id") for n in range(1, size))
    return {"main.tf": data("r0") + "".join(links)}


def dynamic_set(size: int) -> Files:
    content = block("content", 'name = "p${parameter.value}"', "value = parameter.value")
    parameters = block('dynamic "parameter"', f"for_each = {numbers(size)}", content)
    group = block('resource "aws_db_parameter_group" "all"', 'family = "postgres16"', parameters)
    return {"main.tf": aws_provider() + group}


def documents(size: int) -> Files:
    outputs = block("locals", 'hosts = yamldecode(file("hosts.yaml"))') + block(
        'output "digests"',
        'value = [md5(jsonencode(local.hosts)), md5(templatefile("hosts.tftpl", { hosts = local.hosts }))]',
    )
    return {
        "main.tf": outputs,
        "hosts.yaml": "".join(f"- name: host-{n}\n  port: {n}\n  tags: [a, b]\n" for n in range(size)),
        "hosts.tftpl": '%{ for it in hosts ~}\nserver ${it.name}:${it.port} ${join(",", it.tags)}\n%{ endfor ~}\n',
    }


def heavy(size: int) -> Files:
    rows = data("row", f"count = {size}", 'input = { n = count.index, text = format("%05000d", count.index) }')
    return {"main.tf": rows + block('output "first"', "value = terraform_data.row[0].id")}


def moves(size: int) -> Files:
    blocks = (
        block("moved", f"from = terraform_data.old[{n}]", f'to = terraform_data.new["k{n}"]') for n in range(size)
    )
    return {"main.tf": table(size) + data("new", "for_each = local.table") + "".join(blocks)}


def imports(size: int) -> Files:
    blocks = (block("import", f"to = terraform_data.item[{n}]", f'id = "id-{n}"') for n in range(size))
    return {"main.tf": data("item", f"count = {size}") + "".join(blocks)}


def long_values(size: int, skipped: int = 1) -> Files:
    lines = json.dumps([f"line {n}" for n in range(size) if n % 100 != skipped] + ["end"] * skipped)
    values = data("text", 'triggers_replace = join("\\n", local.lines)') + data(
        "list", "triggers_replace = local.lines"
    )
    return {"main.tf": block("locals", 'lines = jsondecode(file("lines.json"))') + values, "lines.json": lines}


def test_runs(size: int) -> Files:
    def run(n: int) -> str:
        check = block("assert", f'condition = random_id.seat.keepers.n == "{n}"', 'error_message = "Wrong."')
        return block(f'run "r{n}"', block("variables", f"n = {n}"), check)

    ids = block('resource "random_id" "seat"', "byte_length = 8", "keepers = { n = var.n }")
    return {"main.tf": block('variable "n"') + ids, "main.tftest.hcl": "".join(map(run, range(size)))}


def slow_provider(size: int) -> Files:
    def layer(n: int) -> str:
        after = [f"depends_on = [time_sleep.layer{n - 1}]"] if n else []
        return block(f'resource "time_sleep" "layer{n}"', f"count = {size // 5}", 'create_duration = "100ms"', *after)

    return {"main.tf": "".join(map(layer, range(5)))}


def unformatted(size: int) -> Files:
    return {f"m{n // 20}/f{n}.tf": "".join(modules(n).values()) * 3 for n in range(size)}


SAVED = {
    "plan -out": f"{PLAN} -out=saved",
    "show -json": "show -json saved",
    "plan -json": "plan -input=false -json",
    "apply -json": "apply -auto-approve -json",
}
SAVED_APPLY = {"plan -out": SAVED["plan -out"], "apply saved": f"{APPLY} saved"}
STATE = {
    "plan": PLAN,
    "state show": "state show -no-color terraform_data.row[7]",
    "output": "output -no-color",
    "state mv": "state mv terraform_data.row terraform_data.other",
}

WORKLOADS = {
    "small": Workload("resources", 10, loops, LIFECYCLE),
    "loops": Workload("instances from a nested loop", 1000, loops, LIFECYCLE),
    "linked": Workload("instances, one block indexing another", 1000, linked, LIFECYCLE),
    "modules": Workload("instances in modules of four", 1000, modules, LIFECYCLE),
    "random": Workload("instances on the random provider", 1000, random_ids, LIFECYCLE),
    "aws-small": Workload(
        "instances on the AWS provider", 10, aws, {"init": "init", "validate": "validate", "plan": PLAN}
    ),
    "aws": Workload("instances on the AWS provider", 1000, aws),
    "aws-cold": Workload("AWS instances, empty cache", 10, aws, {"init": "init", "plan": PLAN}, is_cold=True),
    "aliases": Workload("AWS provider aliases", 20, aliases),
    "shared-map": Workload("entries, passed to a tenth as many modules", 10_000, shared_map),
    "lookups": Workload("rounds of lookup, contains, merge and try", 2000, lookups),
    "module-order": Workload("instances in two modules, with depends_on", 1000, module_order, LIFECYCLE),
    "deep": Workload("instances, ten modules deep", 1024, deep),
    "chain": Workload("blocks in a chain", 5000, chain),
    "dynamic-set": Workload("dynamic blocks in one set", 5000, dynamic_set),
    "documents": Workload("hosts through YAML, JSON and a template", 20_000, documents),
    "big-state": Workload("instances in a state of 10 kB each", 10_000, heavy, STATE, applied=heavy),
    "moved": Workload("moved blocks", 1000, moves, applied=lambda size: {"main.tf": data("old", f"count = {size}")}),
    "imports": Workload("import blocks", 1000, imports),
    "long-diff": Workload("lines, as a string and a list", 50_000, long_values, applied=lambda n: long_values(n, 2)),
    "tests": Workload("test runs", 100, test_runs, {"test": "test -no-color"}),
    "saved": Workload("instances", 1000, loops, SAVED),
    "slow-provider": Workload("creates of 100 ms, in five layers", 500, slow_provider, SAVED_APPLY),
    "fmt": Workload("files", 1000, unformatted, {"fmt": "fmt -check -recursive"}),
}
