"""One fact on which the engines disagree."""

from dataclasses import dataclass

from harness.generated.facts import Aspect, Key

LONGEST_VALUE_SHOWN = 200


@dataclass(frozen=True)
class Difference:
    aspect: Aspect
    key: Key
    terraform: str | None
    """JSON text, or None if the engine has no such fact."""
    oxisol: str | None
    error: str = ""
    """Where only one engine fails, the summary of its first error."""

    @property
    def subject(self) -> str:
        return self.key[0]

    @property
    def address(self) -> str:
        """The instance that the subject begins with, without any word on which of its objects is meant."""
        return self.subject.partition(" ")[0]

    @property
    def field(self) -> Key:
        return self.key[1:]

    @property
    def kind(self) -> str:
        """What differences that may have one cause share, whichever object they concern."""
        if self.aspect in (Aspect.PLAN_JSON, Aspect.STATE):
            return f"{self.aspect.value}: {'.'.join(self.field[:3])}"
        if self.aspect in (Aspect.ORDER, Aspect.RENDERED_DIFF):
            return str(self.aspect.value)
        return f"{self.aspect.value}: {self._values}"

    @property
    def _values(self) -> str:
        values = f"{_shown(self.terraform)} in Terraform, {_shown(self.oxisol)} in Oxisol"
        return f"{values} ({self.error})" if self.error else values

    def __str__(self) -> str:
        place = f"{self.aspect.value}: {self.subject} {'.'.join(self.field)}".rstrip()
        if self.aspect is Aspect.ORDER:
            return place
        return f"{place}: {self._values}"


def _shown(value: str | None) -> str:
    return "nothing" if value is None else value[:LONGEST_VALUE_SHOWN]
