"""Writes a configuration as files.

Every argument and every item of a list has a line of its own, and nesting is shown by indentation. That lets `reduce`
take parts out with no parser.
"""

from pathlib import PurePosixPath

from harness.generated.configuration import (
    SINGLE,
    Block,
    DataSource,
    Failure,
    Module,
    ModuleCall,
    Place,
    Reference,
    Removed,
    Resource,
)

PROVISIONER_LOG = "provisioners.log"
UPSTREAM_STATE = "upstream.tfstate"
# A module has an output for each attribute of `terraform_data`, so that references to both look alike.
ATTRIBUTES = ("id", "input", "output")

Lines = list[str]


def files(root: Module) -> dict[str, str]:
    return {str(PurePosixPath(module.folder, "main.tf")): "\n".join(_module(module)) + "\n" for module in root.tree()}


def _module(module: Module) -> Lines:
    lines = []
    if not module.is_root:
        lines += ['variable "input" { default = null }', 'variable "triggers_replace" { default = null }']
    for block in module.blocks:
        lines += _block(block, module)
    lines += _local_values(module)
    lines += _outputs(module)
    for move in module.moves:
        lines += _braces("moved", [f"from = {move.source}", f"to = {move.target}"])
    for removal in module.removals:
        lines += _removed(removal)
    for imported in module.imports:
        lines += _braces("import", [f"to = {imported.target}", f'id = "{imported.id}"'])
    return lines


def _block(block: Block, module: Module) -> Lines:
    inputs = _values(block, Place.INPUT)
    inputs += [f"local.{other.name}" for other in _referenced(block, Place.LOCAL_VALUE)]
    triggers = [f"sensitive({block.trigger_version})" if block.is_trigger_sensitive else str(block.trigger_version)]
    triggers += _values(block, Place.TRIGGERS_REPLACE)
    if not module.is_root and block is module.blocks[0]:
        inputs.append("var.input")
        triggers.append("var.triggers_replace")
    value = [f"own = {block.value.replace('VERSION', str(block.value_version))}", *_list("others", inputs)]

    body = [] if block.repetition == SINGLE else [block.repetition.argument]
    body += _list("depends_on", _dependencies(block))
    if isinstance(block, DataSource):
        body += ['backend = "local"', f'config = {{ path = "{UPSTREAM_STATE}" }}', *_braces("defaults =", value)]
        return _braces(f'data "terraform_remote_state" "{block.name}"', body)

    body += _braces("input =", value)
    body += _list("triggers_replace", triggers)
    if isinstance(block, ModuleCall):
        parent = "." if module.is_root else ".."
        return _braces(f'module "{block.name}"', [f'source = "{parent}/{block.module.folder}"', *body])

    assert isinstance(block, Resource)
    return _braces(f'resource "terraform_data" "{block.name}"', body + _lifecycle(block) + _provisioners(block))


def _referenced(block: Block, place: Place) -> dict[Block, Reference]:
    return {other: reference for other, reference in block.references.items() if reference.place is place}


def _values(block: Block, place: Place) -> Lines:
    return [_value(other, it.attribute, it.is_narrow) for other, it in _referenced(block, place).items()]


def _value(block: Block, attribute: str, is_narrow: bool = False) -> str:
    if isinstance(block, DataSource):
        attribute = "outputs.generation" if attribute == "id" else "outputs"
    if block.repetition == SINGLE or is_narrow:
        instance = _first_instance(block)
        if instance:
            return f"{instance}.{attribute}"
    return f"[for it in {block.address} : it.{attribute}]"


def _first_instance(block: Block) -> str | None:
    return block.address + block.repetition.keys[0] if block.repetition.keys else None


def _dependencies(block: Block) -> Lines:
    addresses = []
    for other, reference in _referenced(block, Place.DEPENDS_ON).items():
        instance = _first_instance(other)
        addresses.append(instance if instance and reference.is_narrow else other.address)
    return addresses


def _lifecycle(resource: Resource) -> Lines:
    body = _list("replace_triggered_by", _replacement_triggers(resource))
    if resource.create_before_destroy:
        body.append("create_before_destroy = true")
    if resource.ignore_changes:
        body.append(f"ignore_changes = {resource.ignore_changes}")
    if resource.failure is Failure.PREVENT_DESTROY:
        body.append("prevent_destroy = true")
    if resource.failure is Failure.POSTCONDITION:
        body += _braces("postcondition", ['condition = self.id == "never"', 'error_message = "It fails on purpose."'])
    return _braces("lifecycle", body) if body else []


def _replacement_triggers(resource: Resource) -> Lines:
    triggers = []
    for other, reference in _referenced(resource, Place.REPLACE_TRIGGERED_BY).items():
        instance = _first_instance(other)
        if instance is None:
            # A trigger with no instance is an error, which would end the step at its plan.
            continue
        if other.repetition != SINGLE and other.repetition == resource.repetition:
            counterpart = f"{other.address}[{other.repetition.own_key}]"
            triggers.append(f"{counterpart}.{reference.attribute}" if reference.is_narrow else counterpart)
        else:
            triggers.append(f"{instance}.{reference.attribute}" if reference.is_narrow else other.address)
    return triggers


def _provisioners(resource: Resource) -> Lines:
    instance = resource.name
    if resource.repetition != SINGLE:
        instance += f" ${{{resource.repetition.own_key}}}"
    lines = []
    if resource.failure is Failure.PROVISIONER:
        lines += _provisioner(f"create {instance}", [], fails=True)
    if resource.failure is Failure.IGNORED_PROVISIONER:
        lines += _provisioner(f"create {instance}", ["on_failure = continue"], fails=True)
    fails_to_destroy = resource.failure is Failure.DESTROY_PROVISIONER
    if resource.has_destroy_provisioner or fails_to_destroy:
        lines += _provisioner(f"destroy {instance}", ["when = destroy"], fails=fails_to_destroy)
    return lines


def _provisioner(message: str, settings: Lines, fails: bool) -> Lines:
    command = f"echo {message} >> {PROVISIONER_LOG}; exit {int(fails)}"
    return _braces('provisioner "local-exec"', [f'command = "{command}"', *settings])


def _removed(removal: Removed) -> Lines:
    body = [f"from = {removal.source}", f"lifecycle {{ destroy = {str(removal.destroy).lower()} }}"]
    if removal.has_provisioner:
        name = removal.source.rpartition(".")[2]
        body += _provisioner(f"removed {name}", ["when = destroy"], fails=False)
    return _braces("removed", body)


def _local_values(module: Module) -> Lines:
    used = {other for block in module.blocks for other in _referenced(block, Place.LOCAL_VALUE)}
    body = [f"{block.name} = {_value(block, 'id')}" for block in module.blocks if block in used]
    return _braces("locals", body) if body else []


def _outputs(module: Module) -> Lines:
    lines = []
    if module.is_root:
        for block in module.blocks[::2]:
            lines += _braces(f'output "{block.name}"', ["sensitive = true", f"value = {_value(block, 'input')}"])
        for block in module.blocks[1::4]:
            lines += _braces(f'output "{block.name}"', [f"value = {_value(block, 'id')}"])
        return lines
    # Only the last block feeds the outputs, so that to use an output differs from depending on the whole module.
    for attribute in ATTRIBUTES:
        values = [_value(block, attribute) for block in module.blocks[-1:]]
        lines += _braces(f'output "{attribute}"', _list("value", values) or ["value = []"])
    return lines


def _braces(header: str, body: Lines) -> Lines:
    return [f"{header} {{", *(f"  {line}" for line in body), "}"]


def _list(name: str, items: Lines) -> Lines:
    """An argument that holds a list, or nothing if the list is empty."""
    if not items:
        return []
    return [f"{name} = [", *(f"  {item}," for item in items), "]"]
