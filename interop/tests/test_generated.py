"""Random configurations and edits beside Terraform. `interop/generate` runs any other seeds."""

from pathlib import Path

import pytest

from harness.generated import compare, scenarios
from harness.generated.case import Case
from harness.generated.facts import Aspect
from harness.generated.reduce import reduce
from harness.generated.run import Engines
from harness.generated.session import play
from harness.tools import Engine


def assert_agreement(engines: Engines, scenario: str, seeds: list[int], folder: Path) -> None:
    outcomes = [outcome for seed in seeds for outcome in play(engines, scenario, seed, folder)]
    report = "\n".join(str(outcome) for outcome in outcomes if outcome.differences)
    assert not report, report
    # Engines that both refuse a step agree, but a generator that wrote only such steps would test nothing.
    assert sum(outcome.has_terraform_plan for outcome in outcomes) > len(outcomes) / 2


@pytest.mark.parametrize("seed", range(6))
def test_histories_agree(environment: dict[str, str], tmp_path: Path, seed: int) -> None:
    assert_agreement(Engines(environment), "histories", [seed], tmp_path)


def test_chains_of_moves_agree(environment: dict[str, str], tmp_path: Path) -> None:
    assert_agreement(Engines(environment), "moves", list(range(50, 65)), tmp_path)


def faulty_engines(environment: dict[str, str], folder: Path, script: str) -> Engines:
    """Puts a shell script in Oxisol's place. It calls the real one as `oxisol`."""
    program = folder / "faulty"
    program.write_text(f'#!/bin/sh\noxisol() {{ "{Engine.OXISOL.value}" "$@"; }}\n{script}\n')
    program.chmod(0o755)
    return Engines(environment, program)


TWO_RESOURCES = """
resource "terraform_data" "b1" {
  provisioner "local-exec" {
    command = "echo create b1 >> provisioners.log"
  }
}
resource "terraform_data" "b2" {
  input = terraform_data.b1.id
}
"""
FAULTS = {
    Aspect.PLAN_STATUS: "exit 1",
    Aspect.ACTIONS: """oxisol "$@" >out; status=$?; sed 's/"create"/"update"/' out; exit $status""",
    Aspect.PLAN_JSON: """oxisol "$@" >out; status=$?; sed 's/"id":true/"id":1/' out; exit $status""",
    Aspect.APPLY_STATUS: 'test "$1" != apply && oxisol "$@"',
    Aspect.PROVISIONERS: 'oxisol "$@"; status=$?; rm -f provisioners.log; exit $status',
    Aspect.STATE: 'oxisol "$@" || exit; test "$1" != apply || sed -i s/terraform_data.b1/other.b1/ terraform.tfstate',
    Aspect.ORDER: 'if test "$1" = apply; then oxisol "$@" | tac; else oxisol "$@"; fi',
}


@pytest.mark.parametrize("aspect", FAULTS, ids=lambda aspect: aspect.name.lower())
def test_a_fault_is_noticed(environment: dict[str, str], tmp_path: Path, aspect: Aspect) -> None:
    engines = faulty_engines(environment, tmp_path, FAULTS[aspect])
    runs = engines.prepare(Case({"main.tf": TWO_RESOURCES}, "", ()), tmp_path / "step")
    assert {difference.aspect for difference in compare.first_differences(runs)} == {aspect}


def test_a_difference_is_reduced_to_the_block_that_shows_it(environment: dict[str, str], tmp_path: Path) -> None:
    engines = faulty_engines(environment, tmp_path, FAULTS[Aspect.ACTIONS])
    case = Case(next(scenarios.history(0)).files, "", ())
    difference = compare.first_differences(engines.prepare(case, tmp_path / "step"))[0]

    reduced = reduce(engines, case, difference)

    assert "".join(case.files.values()).count('resource "') > 1
    text = "".join(reduced.files.values())
    assert text.count('resource "') == 1
    assert "input" not in text
    assert difference in compare.first_differences(engines.prepare(reduced, tmp_path / "reduced"))
