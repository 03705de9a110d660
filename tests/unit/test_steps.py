"""The declarations of steps and operations must fit the code and the plans."""

from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import named_call
from ansible_collections.slipway.k8s.plugins.plugin_utils import steps
from ansible_collections.slipway.k8s.plugins.plugin_utils.declarations import Step, Together, steps_in
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import PHASES

ROOT = Path(__file__).parents[2]
PACKAGE = "ansible_collections.slipway.k8s.plugins"
ORDERED = {(step.name, step.title): step for each in OPERATIONS.values() for step in steps_in(*each.order)}


def test_every_step_is_in_an_operation():
    declared = (each for each in vars(steps).values() if isinstance(each, Step))
    assert {(step.name, step.title) for step in declared} <= ORDERED.keys()


@pytest.mark.parametrize("step", ORDERED.values(), ids=lambda step: step.name)
def test_a_step_has_a_phase_and_its_code_can_be_found(step):
    assert step.phase in (*PHASES, "conclude")
    if callable(step.does) or step.is_component:
        assert named_call.find(named_call.name_of(step.does)) is step.does
    elif step.does:
        assert named_call.find(named_call.name_of(step.does.work)) is step.does.work
        assert step.does.OPTIONS


def test_a_step_that_rolls_cannot_be_put_with_others():
    with pytest.raises(ValueError, match="rolls"):
        Together("Both", (steps.WORKER, steps.COREDNS))


def test_the_modules_for_users_are_what_the_steps_are_made_of():
    used = {getattr(step.does, "__name__", "") for step in ORDERED.values()}
    modules = {path.stem for path in ROOT.glob("plugins/modules/*.py") if '"""Internal: ' not in path.read_text()}
    assert {f"{PACKAGE}.modules.{name}" for name in modules} <= used


def test_every_operation_has_a_playbook_or_a_role_that_runs_it():
    for name, operation in OPERATIONS.items():
        path = ROOT / (f"roles/{name}/tasks/main.yml" if operation.is_role else f"playbooks/{name}.yml")
        assert f"{{_slipway_operation: {name}" in path.read_text()


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=lambda each: each.name)
def test_a_closing_step_comes_after_the_one_that_it_closes(operation):
    names = [step.name for step in steps_in(*operation.order)]
    for position, step in enumerate(steps_in(*operation.order)):
        assert step.after in ("", "failure", *names[:position])
