"""The files for AWX, checked here since `awx import` drops unknown fields and references in silence."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import FIELDS, parse_variable

ROOT = Path(__file__).parents[2]
ASSETS = yaml.safe_load((ROOT / "extensions/awx/templates.yml").read_text())
# "run" is AWX's default.
JOBS = {job["name"]: {"job_type": "run", **job} for job in ASSETS["job_templates"]}
(WORKFLOW,) = ASSETS["workflow_job_templates"]
NODES = {node["identifier"]: node for node in WORKFLOW["related"]["workflow_nodes"]}
(SCHEDULE,) = JOBS["Slipway fleet"]["related"]["schedules"]
OBJECTS = [*ASSETS["inventory"], *JOBS.values(), WORKFLOW, *NODES.values(), SCHEDULE]

# Those of the fields of AWX's models that are in use: the type, or for text the greatest length.
NAMED = {"name": 512, "description": str}
LAUNCHED = {**NAMED, "survey_enabled": bool, "ask_inventory_on_launch": bool, "ask_job_type_on_launch": bool}
MODELS = {
    "inventory": {**NAMED, "organization": dict},
    "job_template": {
        **LAUNCHED,
        "project": dict,
        "inventory": dict,
        "playbook": 1024,
        "job_type": 64,
        "forks": int,
        "diff_mode": bool,
        "ask_credential_on_launch": bool,
        "ask_verbosity_on_launch": bool,
    },
    "workflow_job_template": {**LAUNCHED, "organization": dict},
    "workflow_job_template_node": {"identifier": 512, "workflow_job_template": dict, "unified_job_template": dict},
    "schedule": {**NAMED, "enabled": bool, "rrule": 255, "unified_job_template": dict, "extra_data": dict},
}
RELATED = {
    "job_template": {"credentials", "survey_spec", "schedules"},
    "workflow_job_template": {"survey_spec", "workflow_nodes"},
    "workflow_job_template_node": {"success_nodes", "create_approval_template"},
}
# What awxkit finds an object by, where that is not its organization and name.
NATURAL_KEYS = {
    "workflow_job_template_node": {"workflow_job_template", "identifier"},
    "schedule": {"unified_job_template", "name"},
}
ANSWER_TYPES = {"text": str, "textarea": str, "password": str, "integer": int}
QUESTION_KEYS = {"type", "question_name", "variable", "required"}
NEEDED = {
    **{name: {"slipway_nodes"} for name in ("join", "delete", "convert", "revert", "reboot")},
    **{name: {"slipway_confirm"} for name in ("recover", "rotate_ca", "rotate_keys", "cleanup")},
    **{name: set() for name in ("site", "status")},
    "backup": {"slipway_backup_file", "slipway_backup_passphrase"},
    "maintain": {"slipway_nodes", "slipway_maintain_tasks"},
    "restore": {"slipway_backup_file", "slipway_confirm"},
    "kubeconfig": {"slipway_user", "slipway_output_dir"},
    "adopt": {"slipway_confirm", "slipway_output_dir"},
    "diagnose": {"slipway_output_dir"},
    "fleet": {"slipway_fleet_dir", "slipway_fleet_status_dir"},
}


def label(asset):
    return asset.get("name") or asset["identifier"]


def questions(template):
    return template["related"]["survey_spec"]["spec"]


@pytest.mark.parametrize("asset", OBJECTS, ids=label)
def test_fields_are_awxs_own(asset):
    kind = asset["natural_key"]["type"]
    for name in asset.keys() - {"natural_key", "related"}:
        rule = MODELS[kind][name]
        assert isinstance(asset[name], rule) if isinstance(rule, type) else 0 < len(asset[name]) <= rule, name
    assert set(asset.get("related", ())) <= RELATED.get(kind, set())


@pytest.mark.parametrize("asset", OBJECTS, ids=label)
def test_natural_keys_name_their_object_and_references_resolve(asset):
    key = asset["natural_key"]
    assert key.keys() - {"type"} == NATURAL_KEYS.get(key["type"], {"organization", "name"})
    # A job template's organization is its project's.
    own = {**asset.get("project", {}), **asset}
    assert all(own[name] == key[name] for name in key.keys() - {"type"})
    known = [each["natural_key"] for each in OBJECTS] + [ASSETS["shared"][name] for name in ("organization", "project")]
    assert known.count(key) == 1
    for name in asset.keys() & {"organization", "project", "inventory", "unified_job_template"}:
        assert asset[name] in known, name


@pytest.mark.parametrize("template", [*JOBS.values(), WORKFLOW], ids=label)
def test_surveys_are_valid_for_awx(template):
    assert template["survey_enabled"]
    assert all(isinstance(template["related"]["survey_spec"][name], str) for name in ("name", "description"))
    assert 0 < len(questions(template)) == len({question["variable"] for question in questions(template)})
    for question in questions(template):
        assert QUESTION_KEYS <= set(question) <= QUESTION_KEYS | {"question_description", "default", "min", "max"}
        assert isinstance(question["required"], bool)
        answer_type = ANSWER_TYPES[question["type"]]
        if "default" in question:
            assert question["required"], "it would override the inventory unasked"
            assert isinstance(question["default"], answer_type)


@pytest.mark.parametrize("template", [*JOBS.values(), WORKFLOW], ids=label)
def test_surveys_ask_for_slipways_variables_and_hide_secrets(template):
    for question in questions(template):
        name = question["variable"]
        assert (FIELDS[name].metadata["kind"].name == "secret") == (question["type"] == "password")
        for bound in question.keys() & {"min", "max"}:
            assert parse_variable(name, question[bound]) == question[bound]


@pytest.mark.parametrize("job", JOBS.values(), ids=label)
def test_a_job_has_all_that_its_playbook_needs(job):
    assert job["job_type"] in ("run", "check")
    assert "inventory" in job or job["ask_inventory_on_launch"]
    assert job["related"]["credentials"] == [ASSETS["shared"]["credential"]]
    assert {each["variable"] for each in questions(job) if each["required"]} == NEEDED[Path(job["playbook"]).stem]


@pytest.mark.parametrize("name", NEEDED)
def test_awx_finds_the_playbook(name):
    path = f"playbooks/{name}.yml"
    assert any(job["playbook"] == path and job["job_type"] == "run" for job in JOBS.values())
    # AWX offers only files with such a line, and so none that spells it ansible.builtin.import_playbook.
    assert re.search(r"(?m)^[ -]*(hosts|import_playbook):", (ROOT / path).read_text())


def test_the_workflow_applies_only_an_approved_plan():
    after = {name: node.get("related", {}).get("success_nodes", []) for name, node in NODES.items()}
    assert after == {
        "plan": [NODES["approval"]["natural_key"]],
        "approval": [NODES["apply"]["natural_key"]],
        "apply": [],
    }
    assert set(NODES["approval"]["related"]["create_approval_template"]) == {"name", "description", "timeout"}
    plan, apply = (JOBS[NODES[name]["unified_job_template"]["name"]] for name in ("plan", "apply"))
    assert (plan["job_type"], apply["job_type"], plan["playbook"]) == ("check", "run", apply["playbook"])
    # Otherwise a job ignores the inventory that the workflow was launched with.
    assert all(each["ask_inventory_on_launch"] for each in (WORKFLOW, plan, apply))


def test_the_schedule_can_start_without_a_person():
    fleet = JOBS["Slipway fleet"]
    assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=(MINUTELY|HOURLY|DAILY);INTERVAL=[1-9]\d*", SCHEDULE["rrule"])
    assert set(SCHEDULE["extra_data"]) == NEEDED["fleet"]
    assert "inventory" in fleet
    assert list(fleet["related"]).index("survey_spec") < list(fleet["related"]).index("schedules")


@pytest.mark.parametrize(("folder", "base"), [("meta", "."), ("extensions/awx", "extensions/awx")])
def test_execution_environments_name_the_collections_requirements(folder, base):
    dependencies = yaml.safe_load((ROOT / folder / "execution-environment.yml").read_text())["dependencies"]
    found = [(ROOT / base / dependencies[kind]).resolve(strict=True) for kind in ("python", "system")]
    assert found == [(ROOT / name).resolve() for name in ("requirements.txt", "bindep.txt")]
