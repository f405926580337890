"""Makes random blocks and references."""

import itertools
from random import Random

from harness.generated.configuration import (
    SINGLE,
    Block,
    DataSource,
    Module,
    ModuleCall,
    Place,
    Reference,
    Repetition,
    Resource,
    count,
    for_each,
)
from harness.generated.hcl import ATTRIBUTES

# Some of these share keys, so that a change from one to another keeps some instances.
REPETITIONS = (
    *[SINGLE] * 4,
    *[count(number) for number in range(4)],
    for_each("{}"),
    for_each("{ a = 1 }", "a"),
    for_each("{ a = 1, b = 2 }", "a", "b"),
    for_each('toset(["b", "c"])', "b", "c"),
)
VALUES = (
    "VERSION",
    '"vVERSION"',
    "null",
    '["a", VERSION]',
    '{ x = VERSION, y = "fixed" }',
    'toset(["a", "VERSION"])',
    'sensitive("vVERSION")',
    'tomap({ x = "VERSION", y = sensitive("fixed") })',
)
DEEPEST_MODULE = 2


class Builder:
    """Holds the one source of chance, so that a seed always gives the same steps."""

    def __init__(self, seed: int, repetitions: tuple[Repetition, ...] = REPETITIONS) -> None:
        self.random = Random(seed)
        self._repetitions = repetitions
        self._numbers = itertools.count(1)
        # Many changes wait for a data source, which hides what they would be. So only some seeds have any.
        self._has_data_sources = self.chance(0.5)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self) -> str:
        return f"b{next(self._numbers)}"

    def repetition(self, other_than: Repetition | None = None) -> Repetition:
        return self.random.choice([it for it in self._repetitions if it != other_than])

    def empty_call(self) -> ModuleCall:
        name = self.name()
        return ModuleCall(name, self.repetition(), module=Module(name))

    def add_block(self, module: Module, module_levels: int) -> None:
        """Adds a block that refers to some of the others, and that some of them refer to."""
        block = self._block(module_levels)
        block.value = self.random.choice(VALUES)
        position = self.random.randint(0, len(module.blocks))
        for earlier in module.blocks[:position]:
            if self.chance(0.45):
                self.refer(block, earlier)
        for later in module.blocks[position:]:
            if self.chance(0.45):
                self.refer(later, block)
        module.blocks.insert(position, block)

    def refer(self, dependent: Block, dependency: Block) -> None:
        places = [Place.INPUT, Place.INPUT, Place.LOCAL_VALUE, Place.DEPENDS_ON, Place.DEPENDS_ON]
        if not isinstance(dependent, DataSource):
            places.append(Place.TRIGGERS_REPLACE)
        if isinstance(dependent, Resource) and isinstance(dependency, Resource):
            places += [Place.REPLACE_TRIGGERED_BY] * 3
        dependent.references[dependency] = Reference(
            self.random.choice(places), self.random.choice(ATTRIBUTES), is_narrow=self.chance(0.5)
        )

    def _block(self, module_levels: int) -> Block:
        if module_levels > 0 and self.chance(0.27):
            call = self.empty_call()
            for _ in range(self.random.randint(1, 2)):
                self.add_block(call.module, module_levels - 1)
            return call
        if self._has_data_sources and self.chance(0.3):
            return DataSource(self.name(), self.repetition())
        return Resource(
            self.name(),
            self.repetition(),
            create_before_destroy=self.chance(0.3),
            has_destroy_provisioner=self.chance(0.3),
        )
