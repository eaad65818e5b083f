import pytest
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.agent.durability.machine import Durability
from tests.agent.durability.sweeps import FAULTS, sweep


def test_no_run_is_lost_and_no_effect_repeats_in_any_interleaving():
    run_state_machine_as_test(Durability, settings=settings(max_examples=200, stateful_step_count=20))


@pytest.mark.parametrize("fault", FAULTS)
def test_every_promise_holds_wherever_the_fault_strikes(fault):
    sweep(FAULTS[fault])
