"""Edits that come with a `moved`, `removed` or `import` block, or that imply a move."""

from harness.generated.builder import Builder
from harness.generated.configuration import (
    SINGLE,
    Block,
    DataSource,
    Import,
    Module,
    ModuleCall,
    Moved,
    Removed,
    Resource,
    count,
)
from harness.generated.edits import Edit


def rename(builder: Builder, module: Module, block: Block) -> None:
    source = block.address
    block.name = builder.name()
    if not isinstance(block, DataSource):
        module.moves.append(Moved(source, block.address))


def change_key(builder: Builder, module: Module, block: Block) -> None:
    """Changes the repetition, and moves an instance that would be destroyed to one of the new keys."""
    old_keys = block.repetition.keys
    block.repetition = builder.repetition(other_than=block.repetition)
    new_keys = block.repetition.keys
    lost_keys = [key for key in old_keys if key not in new_keys]
    if lost_keys and new_keys and not isinstance(block, DataSource):
        source = block.address + builder.random.choice(lost_keys)
        target = block.address + builder.random.choice(new_keys)
        module.moves.append(Moved(source, target))


def imply_move(_builder: Builder, _module: Module, block: Block) -> None:
    """Adds or drops `count`, which moves a resource's first instance with no `moved` block."""
    if block.repetition == SINGLE:
        block.repetition = count(2)
    elif block.repetition.argument.startswith("count"):
        block.repetition = SINGLE


def move_into_new_module(builder: Builder, module: Module, block: Block) -> None:
    call = builder.empty_call()
    module.blocks.insert(module.blocks.index(block), call)
    _move_into(builder, module, block, call)


def move_into_module(builder: Builder, module: Module, block: Block) -> None:
    calls = [call for call in module.calls if call is not block]
    if calls:
        _move_into(builder, module, block, builder.random.choice(calls))
    else:
        move_into_new_module(builder, module, block)


def _move_into(builder: Builder, module: Module, block: Block, call: ModuleCall) -> None:
    module.remove(block)
    call.module.blocks.append(block)
    if call.repetition.keys and not isinstance(block, DataSource):
        key = builder.random.choice(call.repetition.keys)
        module.moves.append(Moved(block.address, f"{call.address}{key}.{block.address}"))


def move_out_of_module(builder: Builder, module: Module, call: Block) -> None:
    if not isinstance(call, ModuleCall) or not call.module.blocks:
        return
    block = builder.random.choice(call.module.blocks)
    call.module.remove(block)
    module.blocks.append(block)
    if call.repetition.keys and not isinstance(block, DataSource):
        key = builder.random.choice(call.repetition.keys)
        module.moves.append(Moved(f"{call.address}{key}.{block.address}", block.address))


def remove(builder: Builder, module: Module, block: Block) -> None:
    """Replaces a block, or one in the module that it calls, with a `removed` block."""
    owner = module
    prefix = ""
    if isinstance(block, ModuleCall) and block.module.blocks and builder.chance(0.3):
        owner = block.module
        prefix = f"{block.address}."
        block = builder.random.choice(owner.blocks)
    owner.remove(block)
    if isinstance(block, DataSource):
        return
    destroy = builder.chance(0.5)
    has_provisioner = destroy and isinstance(block, Resource) and builder.chance(0.5)
    module.removals.append(Removed(prefix + block.address, destroy, has_provisioner))


def import_some(builder: Builder, root: Module) -> None:
    """Some of the chosen instances are in the state already, and their `import` blocks must do nothing."""
    addresses = [address for address, block in root.instances() if isinstance(block, Resource)]
    chosen = builder.random.sample(addresses, min(3, len(addresses)))
    root.imports = [Import(address, f"imported-{builder.name()}") for address in chosen]


# How often each is chosen.
MOVE_WEIGHTS: dict[Edit, int] = {
    rename: 1,
    change_key: 3,
    imply_move: 1,
    move_into_new_module: 1,
    move_into_module: 1,
    move_out_of_module: 1,
}
WEIGHTS: dict[Edit, int] = MOVE_WEIGHTS | {remove: 3}
