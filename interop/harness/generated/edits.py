"""Changes to what blocks say. Each takes a block and its module, and does nothing to a block that it does not suit."""

from collections.abc import Callable

from harness.generated.builder import DEEPEST_MODULE, VALUES, Builder
from harness.generated.configuration import Block, Failure, Module, Resource

Edit = Callable[[Builder, Module, Block], None]

IGNORED_CHANGES = (
    "",
    "all",
    "[input]",
    "[input.own]",
    "[input.own.x]",
    '[input["others"]]',
    "[triggers_replace]",
    "[triggers_replace[0]]",
)


def add_neighbour(builder: Builder, module: Module, _: Block) -> None:
    builder.add_block(module, DEEPEST_MODULE if module.is_root else 1)


def delete(_: Builder, module: Module, block: Block) -> None:
    module.remove(block)


def change_repetition(builder: Builder, _: Module, block: Block) -> None:
    block.repetition = builder.repetition(other_than=block.repetition)


def change_value(_builder: Builder, _module: Module, block: Block) -> None:
    block.value_version += 1


def change_type_of_value(builder: Builder, _: Module, block: Block) -> None:
    block.value = builder.random.choice(VALUES)


def change_trigger(_builder: Builder, _module: Module, block: Block) -> None:
    block.trigger_version += 1


def toggle_sensitive_trigger(_builder: Builder, _module: Module, block: Block) -> None:
    block.is_trigger_sensitive = not block.is_trigger_sensitive


def toggle_create_before_destroy(_builder: Builder, _module: Module, block: Block) -> None:
    if isinstance(block, Resource):
        block.create_before_destroy = not block.create_before_destroy


def ignore_changes(builder: Builder, _: Module, block: Block) -> None:
    if isinstance(block, Resource):
        block.ignore_changes = builder.random.choice(IGNORED_CHANGES)
        block.value_version += builder.random.randint(0, 1)
        block.trigger_version += builder.random.randint(0, 1)


def fail(builder: Builder, _: Module, block: Block) -> None:
    if isinstance(block, Resource):
        block.failure = builder.random.choice([Failure.PROVISIONER, *Failure])
        # Provisioners run only if the object is replaced. `prevent_destroy` is left to meet other edits by chance.
        if block.failure is not Failure.PREVENT_DESTROY:
            block.trigger_version += 1


def add_reference(builder: Builder, module: Module, block: Block) -> None:
    earlier = module.blocks[: module.blocks.index(block)]
    if earlier:
        builder.refer(block, builder.random.choice(earlier))


def reverse_dependency(builder: Builder, module: Module, block: Block) -> None:
    position = module.blocks.index(block)
    if position == 0:
        return
    previous = module.blocks.pop(position - 1)
    module.blocks.insert(position, previous)
    block.references.pop(previous, None)
    builder.refer(previous, block)


# How often each is chosen.
WEIGHTS: dict[Edit, int] = {
    add_neighbour: 2,
    delete: 2,
    change_repetition: 1,
    change_value: 2,
    change_type_of_value: 1,
    change_trigger: 3,
    toggle_sensitive_trigger: 1,
    toggle_create_before_destroy: 1,
    ignore_changes: 1,
    fail: 5,
    add_reference: 1,
    reverse_dependency: 1,
}
