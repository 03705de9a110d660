"""What keeps an object from being pruned, and the record that says where it came from."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.apply import reconcile_set
from ansible_collections.slipway.k8s.plugins.module_utils.kube.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.objects import Ref
from ansible_collections.slipway.k8s.plugins.module_utils.kube.ownership import Fate, fate, marked
from ansible_collections.slipway.k8s.plugins.module_utils.kube.record import Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.addon_sources import kept_by_module, kept_by_site
from ansible_collections.slipway.k8s.plugins.plugin_utils.manifests import read_entries
from harness.addons import thing

# As 58ef809 wrote it.
MEMBERS = '{"group":"","kind":"Secret","namespace":"default","name":"token","version":"v1"}\n'
RECORD = 200, {"metadata": {"uid": "r"}, "data": {"format": "1", "members": MEMBERS}}
SECRETS = 200, {"resources": [{"kind": "Secret", "name": "secrets", "namespaced": True}]}
TOKEN = marked(thing("Secret", "token", namespace="default"), "addons", None)
TOKEN["metadata"]["uid"] = "t"


def test_an_unset_variable_keeps_the_members_of_an_old_record_in_one_request(api):
    result = reconcile_set(api.call(RECORD), "addons", [], keep=kept_by_site({"software"}, None))
    assert result["warnings"][0].startswith("Not pruned: Secret default/token. They may have come from slipway_addons")
    assert (result["changed"], len(api.requests)) == (False, 1)


@pytest.mark.parametrize(("check_mode", "verb"), [(False, "Deleted"), (True, "Would delete")])
def test_an_empty_list_prunes_and_names_each(api, check_mode, verb):
    call = api.call(RECORD, SECRETS, (200, TOKEN), (200, {}), (404, {}), check_mode=check_mode)
    result = reconcile_set(call, "addons", [], keep=kept_by_site({"addons", "software"}, None))
    assert result["warnings"] == [f"{verb} Secret default/token: it has left the set addons."]


def test_a_failure_still_names_what_was_deleted(api):
    with pytest.raises(SlipwayError, match="Deleted Secret default/token"):
        reconcile_set(api.call(RECORD, SECRETS, (200, TOKEN), (200, {}), (401, {})), "addons", [])


def test_each_variable_speaks_only_for_its_own():
    assert set(kept_by_site({"addons"}, None)) == {"slipway_software", ""}
    assert not kept_by_site({"addons", "software"}, None)
    assert set(kept_by_module(None)) == {"slipway_addons", "slipway_software"}


def test_notes_leave_the_format_and_the_members_lines_as_they_were(api):
    record = Record(Client(api.call(RECORD)), "addons")
    record.notes[record.members[0]].variable = "slipway_software"
    record.save(record.members)
    written = api.requests[-1][2]["data"]
    assert (written["format"], written["members"]) == ("1", MEMBERS)
    assert Record(Client(api.call((200, {"data": written}))), "addons").notes == record.notes


@pytest.mark.parametrize(
    ("files", "doubted"), [({}, True), ({"a.yml": "\n"}, True), ({".gitkeep": ""}, False), ({"a.yml": "# none"}, False)]
)
def test_a_blank_folder_or_file_stops_all_pruning(tmp_path, files, doubted):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    doubt = read_entries([str(tmp_path)], locate=None, render=None).doubt()
    assert ("slipway_addons" in kept_by_site({"addons"}, doubt), "" in kept_by_module(doubt)) == (doubted, doubted)


def test_helms_keep_policy_protects():
    live = json.loads(json.dumps(TOKEN))
    live["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    assert [fate(Ref.of(live), live, "addons", asked) for asked in (False, True)] == [Fate.SPARE, Fate.DELETE]
