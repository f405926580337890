"""Projects that invite a quadratic cost: each of many things touches one large thing."""

import json

from workloads import APPLY, LIFECYCLE, PLAN, Files, Workload, block, chain, data


def large_map(size: int, *lines: str) -> Files:
    """The variable `table`, and its value."""
    entries = {f"k{n}": {"name": f"n{n}", "port": n} for n in range(size)}
    return {"variables.tf": block('variable "table"', *lines), "terraform.tfvars.json": json.dumps({"table": entries})}


def typed_large_map(size: int) -> Files:
    return large_map(size, "type = map(object({ name = string, port = number }))")


def choice(entry: str) -> str:
    return f"({entry}.port >= 0 ? var.table : {{}})"


def choice_in_instances(size: int) -> Files:
    entries = data("entry", "for_each = var.table", f"input = {choice('each.value')}[each.key]")
    return large_map(size) | {"main.tf": entries}


def typed_choice_in_instances(size: int) -> Files:
    return choice_in_instances(size) | typed_large_map(size)


def choice_in_modules(size: int) -> Files:
    arguments = ["for_each = var.table", "key = each.key", f"table = {choice('each.value')}"]
    call = block('module "user"', 'source = "./user"', *arguments)
    user = block('variable "key"') + block('variable "table"') + data("entry", "input = var.table[var.key]")
    return large_map(size) | {"main.tf": call, "user/main.tf": user}


def choice_in_rounds(size: int) -> Files:
    ports = f"[for key, entry in var.table : {choice('entry')}[key].port]"
    return large_map(size) | {"main.tf": block('output "sum"', f"value = sum({ports})")}


def missing_keys(size: int) -> Files:
    # Each key is close to one that exists, so there is a suggestion to search for.
    entries = data("entry", "for_each = var.table", 'input = var.table["${each.key}x"]')
    return large_map(size) | {"main.tf": entries}


def missing_keys_written_out(size: int) -> Files:
    values = block("locals", *(f'entry{n} = var.table["k{n}x"]' for n in range(size)))
    return typed_large_map(size) | {"main.tf": values}


def undeclared_references(size: int) -> Files:
    # A suggestion is sought among as many declared names.
    resources = (data(f"item{n}", f"input = terraform_data.iten{n}.id") for n in range(size))
    return {"main.tf": "".join(resources)}


def undeclared_local_values(size: int) -> Files:
    return {"main.tf": block("locals", *(f"item{n} = local.iten{n}" for n in range(size)))}


def items(size: int) -> Files:
    return {"main.tf": data("item", f"count = {size}")}


def item_addresses(size: int) -> str:
    return " ".join(f"terraform_data.item[{n}]" for n in range(size))


def one_line_of_errors(size: int) -> Files:
    resources = {f"item{n}": {"unknown_argument": n} for n in range(size)}
    return {"main.tf.json": json.dumps({"resource": {"terraform_data": resources}})}


UNDECLARED_RESOURCE = "Reference to undeclared resource"
UNDECLARED_LOCAL_VALUE = "Reference to undeclared local value"
VALIDATE = {"validate": "validate -no-color", "validate -json": "validate -json"}
FAILING_PLAN = {"plan": PLAN, "plan -json": "plan -input=false -json"}

GROWTH_WORKLOADS = {
    "choice-instances": Workload("instances that each choose a map", 4000, choice_in_instances),
    "choice-typed": Workload("instances that each choose a typed map", 4000, typed_choice_in_instances),
    "choice-modules": Workload("module instances that each choose a map", 4000, choice_in_modules),
    "choice-rounds": Workload("rounds of a loop that each choose a map", 4000, choice_in_rounds),
    "missing-keys": Workload("instances with a missing key", 4000, missing_keys, FAILING_PLAN, error="Invalid index"),
    "missing-literal-keys": Workload("missing keys", 4000, missing_keys_written_out, error="Invalid index"),
    "undeclared": Workload("undeclared resources", 4000, undeclared_references, VALIDATE, error=UNDECLARED_RESOURCE),
    "undeclared-locals": Workload("undeclared locals", 4000, undeclared_local_values, error=UNDECLARED_LOCAL_VALUE),
    # The state lists every direct and indirect dependency of each object.
    "chain-apply": Workload(
        "blocks in a chain", 3000, chain, {"apply": APPLY, "destroy": LIFECYCLE["destroy"]}, has_quadratic_state=True
    ),
    "addresses": Workload(
        "addresses as arguments",
        5000,
        items,
        {"state list": "state list", "state rm": "state rm"},
        applied=items,
        arguments=item_addresses,
    ),
    "one-line": Workload("errors in one line of JSON", 5000, one_line_of_errors, VALIDATE, error="unknown_argument"),
}
