"""A tree of modules that can be edited. It needs only the built-in provider."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True)
class Repetition:
    """A block's `count` or `for_each`, or the lack of both."""

    argument: str
    keys: tuple[str, ...]
    """Each instance's key, as it ends an address."""

    @property
    def own_key(self) -> str:
        """The expression by which an instance knows its key."""
        return "count.index" if self.argument.startswith("count") else "each.key"


def count(number: int) -> Repetition:
    return Repetition(f"count = {number}", tuple(f"[{index}]" for index in range(number)))


def for_each(expression: str, *keys: str) -> Repetition:
    return Repetition(f"for_each = {expression}", tuple(f'["{key}"]' for key in keys))


SINGLE = Repetition("", ("",))


class Place(Enum):
    """Where a block mentions another that it depends on."""

    INPUT = auto()
    LOCAL_VALUE = auto()
    TRIGGERS_REPLACE = auto()
    DEPENDS_ON = auto()
    REPLACE_TRIGGERED_BY = auto()


@dataclass(frozen=True)
class Reference:
    place: Place
    attribute: str
    is_narrow: bool
    """It names one instance or one attribute, where it could name the whole block."""


class Failure(Enum):
    PROVISIONER = auto()
    IGNORED_PROVISIONER = auto()
    DESTROY_PROVISIONER = auto()
    POSTCONDITION = auto()
    PREVENT_DESTROY = auto()


@dataclass(eq=False)
class Block:
    name: str
    """Unique in the whole tree."""
    repetition: Repetition
    value: str = "VERSION"
    """An expression in the block's input, in which VERSION stands for `value_version`."""
    value_version: int = 0
    trigger_version: int = 0
    is_trigger_sensitive: bool = False
    references: dict["Block", Reference] = field(default_factory=dict)

    @property
    def address(self) -> str:
        raise NotImplementedError


@dataclass(eq=False)
class Resource(Block):
    create_before_destroy: bool = False
    ignore_changes: str = ""
    has_destroy_provisioner: bool = False
    failure: Failure | None = None

    @property
    def address(self) -> str:
        return f"terraform_data.{self.name}"


@dataclass(eq=False)
class DataSource(Block):
    @property
    def address(self) -> str:
        return f"data.terraform_remote_state.{self.name}"


@dataclass(frozen=True)
class Moved:
    source: str
    target: str


@dataclass(frozen=True)
class Removed:
    source: str
    destroy: bool
    has_provisioner: bool


@dataclass(frozen=True)
class Import:
    target: str
    id: str


@dataclass(eq=False)
class Module:
    folder: str
    blocks: list[Block] = field(default_factory=list)
    """A block refers only to earlier ones, so the configuration has no cycle."""
    moves: list[Moved] = field(default_factory=list)
    removals: list[Removed] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)

    @property
    def is_root(self) -> bool:
        return self.folder == "."

    @property
    def calls(self) -> list["ModuleCall"]:
        return [block for block in self.blocks if isinstance(block, ModuleCall)]

    def remove(self, block: Block) -> None:
        """Takes a block out, with the references to it and from it."""
        self.blocks.remove(block)
        block.references.clear()
        for other in self.blocks:
            other.references.pop(block, None)

    def tree(self) -> Iterator["Module"]:
        yield self
        for call in self.calls:
            yield from call.module.tree()

    def instances(self, prefix: str = "") -> Iterator[tuple[str, Block]]:
        """The address of each instance of each block, here and in the modules below."""
        for block in self.blocks:
            for key in block.repetition.keys:
                address = f"{prefix}{block.address}{key}"
                yield address, block
                if isinstance(block, ModuleCall):
                    yield from block.module.instances(f"{address}.")


@dataclass(eq=False)
class ModuleCall(Block):
    module: Module = field(kw_only=True)

    @property
    def address(self) -> str:
        return f"module.{self.name}"
