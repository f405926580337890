"""Random histories of edits beside Terraform. `OXISOL_INTEROP_SEEDS=FIRST..END` runs more of them."""

import os

import pytest

from harness.comparison import Comparison
from harness.generated import MODULE, Configuration


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("OXISOL_INTEROP_SEEDS", "0..3").split(".."))))
def test_plans_states_and_orders_agree(terraform: Comparison, seed: int) -> None:
    configuration = Configuration(seed)
    terraform.write(MODULE, "module/main.tf")
    for step in range(4):
        fails = step > 0 and configuration.edit()
        # The output gives every plan a change.
        terraform.write(configuration.text() + f'output "step" {{ value = {step} }}\n')
        if terraform.reference_finds_a_cycle():
            terraform.oxisol.run("init")
            terraform.oxisol.apply(expect=int(fails))
            return
        terraform.apply(expect=int(fails), ordered=True)
    terraform.apply("-destroy", ordered=True)
