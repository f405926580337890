"""Turns a seed into steps. The steps depend on the seed alone, and never on what an engine did."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.generated import edits, hcl, refactorings
from harness.generated.builder import DEEPEST_MODULE, Builder
from harness.generated.configuration import SINGLE, Module, Resource, count, for_each
from harness.generated.edits import Edit

STEPS_IN_A_HISTORY = 6


@dataclass(frozen=True)
class Step:
    files: dict[str, str]
    flags: tuple[str, ...] = ()
    is_setup: bool = False
    """Oxisol alone applies it, to make a state for the next step."""
    keeps_terraform_state: bool = False
    """The next step starts from Terraform's state, and not from Oxisol's."""


def history(seed: int) -> Iterator[Step]:
    """A configuration that uses every feature, applied again after each few edits."""
    builder = Builder(seed)
    root = Module(".")
    for _ in range(builder.random.randint(3, 4)):
        builder.add_block(root, DEEPEST_MODULE)
    if builder.chance(0.3):
        _edit(builder, root, {edits.fail: 1})
    yield Step(hcl.files(root) | _upstream_state(0), keeps_terraform_state=builder.chance(0.5))

    for number in range(1, STEPS_IN_A_HISTORY):
        _tidy(builder, root)
        for _ in range(builder.random.randint(1, 5)):
            _edit(builder, root, edits.WEIGHTS | refactorings.WEIGHTS)
        if builder.chance(0.15):
            builder.add_block(root, DEEPEST_MODULE)
            refactorings.import_some(builder, root)
        files = hcl.files(root) | _upstream_state(number // 2)
        yield Step(files, _flags(builder, root), keeps_terraform_state=builder.chance(0.5))


def moves(seed: int) -> Iterator[Step]:
    """A few plain resources, and then a chain of moves that is planned at once.

    The configuration is small, so that the moves often concern the same objects.
    """
    builder = Builder(seed, (SINGLE, SINGLE, SINGLE, count(2), for_each('toset(["a", "b"])', "a", "b")))
    root = Module(".")
    for _ in range(builder.random.randint(1, 2)):
        resource = Resource(builder.name(), builder.repetition())
        if builder.chance(0.5):
            call = builder.empty_call()
            call.module.blocks.append(resource)
            root.blocks.append(call)
        else:
            root.blocks.append(resource)
    yield Step(hcl.files(root), is_setup=True)

    for _ in range(builder.random.randint(2, 4)):
        _edit(builder, root, refactorings.MOVE_WEIGHTS)
    for module in root.tree():
        # The order of `moved` blocks must not matter.
        builder.random.shuffle(module.moves)
    yield Step(hcl.files(root))


SCENARIOS: dict[str, Callable[[int], Iterator[Step]]] = {"histories": history, "moves": moves}


def _edit(builder: Builder, root: Module, weights: dict[Edit, int]) -> None:
    # The root module counts twice, because only its edits can reach every block.
    modules = [module for module in (root, *root.tree()) if module.blocks]
    if not modules:
        builder.add_block(root, DEEPEST_MODULE)
        return
    module = builder.random.choice(modules)
    [edit] = builder.random.choices(list(weights), list(weights.values()))
    edit(builder, module, builder.random.choice(module.blocks))


def _tidy(builder: Builder, root: Module) -> None:
    """Repairs the failures of the step before, and drops some of the blocks that have done their work."""
    root.imports = []
    for module in root.tree():
        if builder.chance(0.5):
            module.moves = []
            module.removals = []
        for block in module.blocks:
            if isinstance(block, Resource):
                block.failure = None


def _flags(builder: Builder, root: Module) -> tuple[str, ...]:
    instances = dict(root.instances())
    resources = [address for address, block in instances.items() if isinstance(block, Resource)]
    flags = []
    if instances and builder.chance(0.25):
        for address in builder.random.choices(list(instances), k=builder.random.randint(1, 2)):
            if address.endswith("]") and builder.chance(0.5):
                address = address[: address.rindex("[")]
            flags.append(f"-target={address}")
    if resources and builder.chance(0.2):
        flags.append(f"-replace={builder.random.choice(resources)}")
    elif builder.chance(0.25):
        flags.append(builder.random.choice(["-destroy", "-refresh-only", "-refresh=false"]))
    return tuple(flags)


def _upstream_state(generation: int) -> dict[str, str]:
    """What the data sources read. It changes now and then, so that a stale read shows."""
    outputs = {"generation": {"value": generation, "type": "number"}}
    state = {"version": 4, "serial": 1, "lineage": "upstream", "outputs": outputs, "resources": []}
    return {hcl.UPSTREAM_STATE: json.dumps(state) + "\n"}
