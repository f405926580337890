"""Random configurations of `terraform_data`, and random edits to them."""

from dataclasses import dataclass, field
from random import Random

REPETITIONS = ["", "", "", "count = 0", "count = 1", "count = 2", "for_each = { a = 1 }", "for_each = { a = 1, b = 2 }"]
NEEDS = ["input", "local", "triggers_replace", "depends_on"]
MODULE = """
variable "input" {}
variable "triggers_replace" {}
resource "terraform_data" "this" {
  input            = var.input
  triggers_replace = var.triggers_replace
}
output "id" { value = terraform_data.this.id }
"""


@dataclass(eq=False)
class Block:
    """A resource, or a call of MODULE."""

    name: str
    is_module: bool
    repetition: str
    creates_first: bool
    ignores_input: bool = False
    is_failing: bool = False
    versions: dict[str, int] = field(default_factory=lambda: {"input": 0, "triggers_replace": 0})
    needs: dict["Block", str] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return f"{'module' if self.is_module else 'terraform_data'}.{self.name}"

    @property
    def ids(self) -> str:
        return f"[for it in {self.address} : it.id]" if self.repetition else f"{self.address}.id"

    def text(self) -> str:
        def needed(kind: str) -> list[Block]:
            return [other for other, how in self.needs.items() if how == kind]

        lines = [self.repetition, f"depends_on = [{', '.join(it.address for it in needed('depends_on'))}]"]
        for argument, version in self.versions.items():
            through_locals = [f"local.{it.name}" for it in needed("local") if argument == "input"]
            values = [str(version), *(it.ids for it in needed(argument)), *through_locals]
            lines.append(f"{argument} = [{', '.join(values)}]")
        if self.is_module:
            lines = [f'module "{self.name}" {{', 'source = "./module"', *lines]
        else:
            lines = [f'resource "terraform_data" "{self.name}" {{', *lines, "lifecycle {"]
            lines += ["create_before_destroy = true"] * self.creates_first
            lines += ["ignore_changes = [input]"] * self.ignores_input + ["}"]
            lines += ['provisioner "local-exec" { command = "false" }'] * self.is_failing
        lines += ["}", f"locals {{ {self.name} = {self.ids} }}", f'output "{self.name}" {{ value = {self.ids} }}']
        return "\n".join(lines) + "\n"


class Configuration:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._names = (f"b{number}" for number in range(1000))
        self._moves = ""
        # Each needs only earlier ones.
        self._blocks: list[Block] = []
        for _ in range(5):
            self._add()

    def text(self) -> str:
        return "".join(block.text() for block in self._blocks) + self._moves

    def edit(self) -> bool:
        """Makes a few changes, and tells whether the apply is meant to fail."""
        for block in self._blocks:
            block.is_failing = False
        moves = self._moves
        for _ in range(self._random.randint(2, 5)):
            self._change()
        # After a move and a failure, Oxisol's state lists dependencies that Terraform's has lost.
        if self._moves != moves or self._random.random() > 0.4:
            return False
        block = self._add()
        block.is_module, block.repetition, block.is_failing = False, "", True
        return True

    def _add(self) -> Block:
        random = self._random
        block = Block(next(self._names), random.random() < 0.25, random.choice(REPETITIONS), random.random() < 0.25)
        position = random.randint(0, len(self._blocks))
        for at, other in enumerate(self._blocks):
            if random.random() < 0.4:
                dependent, dependency = (block, other) if at < position else (other, block)
                dependent.needs[dependency] = random.choice(NEEDS)
        self._blocks.insert(position, block)
        return block

    def _change(self) -> None:
        random, blocks = self._random, self._blocks
        at = random.randrange(len(blocks))
        block = blocks[at]
        match random.choice(
            ["add", "remove", "reverse", "repeat", "move", "order", "ignore", "input", "replace", "replace"]
        ):
            case "add":
                self._add()
            case "remove" if len(blocks) > 1:
                blocks.remove(block)
                for other in blocks:
                    other.needs.pop(block, None)
            case "reverse" if at > 0:
                earlier = blocks[at - 1]
                block.needs.pop(earlier, None)
                earlier.needs[block] = random.choice(NEEDS)
                blocks[at - 1 : at + 1] = [block, earlier]
            case "repeat":
                block.repetition = random.choice(REPETITIONS)
            case "move":
                source, block.name = block.address, next(self._names)
                self._moves += f"moved {{\nfrom = {source}\nto = {block.address}\n}}\n"
            case "order":
                block.creates_first = not block.creates_first
            case "ignore":
                block.ignores_input = not block.ignores_input
            case "input":
                block.versions["input"] += 1
            case _:
                block.versions["triggers_replace"] += 1
