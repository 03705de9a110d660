"""What keeps an object from being pruned, and the record that says where it came from."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import Ref
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.apply import reconcile_set
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.ownership import Fate, fate, marked
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.record import Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addon_sources import kept_by_module, kept_by_site
from harness.addons import thing
from harness.manifests import objects_of

# As 58ef809 wrote it.
MEMBERS = '{"group":"","kind":"Secret","namespace":"default","name":"token","version":"v1"}\n'
RECORD = 200, {"metadata": {"uid": "r"}, "data": {"format": "1", "members": MEMBERS}}
SECRETS = 200, {"resources": [{"kind": "Secret", "name": "secrets", "namespaced": True}]}
TOKEN = marked(thing("Secret", "token", namespace="default"), "addons", None)
TOKEN["metadata"]["uid"] = "t"


def test_an_unset_variable_keeps_the_members_of_an_old_record_in_one_request(api):
    result = reconcile_set(api.call(RECORD), "addons", [], keep=kept_by_site({"software"}))
    assert result["warnings"][0].startswith("Not pruned: Secret default/token. They may have come from slipway_addons")
    assert (result["changed"], len(api.requests)) == (False, 1)


@pytest.mark.parametrize(("check_mode", "verb"), [(False, "Deleted"), (True, "Would delete")])
def test_an_empty_list_prunes_and_names_each(api, check_mode, verb):
    call = api.call(RECORD, SECRETS, (200, TOKEN), (200, {}), (404, {}), check_mode=check_mode)
    result = reconcile_set(call, "addons", [], keep=kept_by_site({"addons", "software"}))
    assert result["warnings"] == [f"{verb} Secret default/token: it has left the set addons."]


def test_a_failure_still_names_what_was_deleted(api):
    with pytest.raises(SlipwayError, match="Deleted Secret default/token"):
        reconcile_set(api.call(RECORD, SECRETS, (200, TOKEN), (200, {}), (401, {})), "addons", [])


def test_each_variable_speaks_only_for_its_own():
    assert set(kept_by_site({"addons"})) == {"slipway_software", ""}
    assert not kept_by_site({"addons", "software"})
    assert set(kept_by_module()) == {"slipway_addons", "slipway_software"}


def test_notes_leave_the_format_and_the_members_lines_as_they_were(api):
    record = Record(Client(api.call(RECORD)), "addons")
    record.notes[record.members[0]].variable = "slipway_software"
    record.save(record.members)
    written = api.requests[-1][2]["data"]
    assert (written["format"], written["members"]) == ("1", MEMBERS)
    assert Record(Client(api.call((200, {"data": written}))), "addons").notes == record.notes


@pytest.mark.parametrize("name", ["b.yml", "b.yml.j2"])
@pytest.mark.parametrize("text", ["", "\n", "---\n# none\n", "[]", "{apiVersion: v1, kind: List, items: []}"])
def test_a_file_without_an_object_is_refused_in_a_folder_too(tmp_path, name, text):
    (tmp_path / "a.yml").write_text(json.dumps(TOKEN))
    assert objects_of([str(tmp_path)])
    (tmp_path / name).write_text(text)
    for entry in (tmp_path, tmp_path / name):
        with pytest.raises(SlipwayError, match=f"{name}.*holds no object"):
            objects_of([str(entry)], render=lambda text, _variables: text)


@pytest.mark.parametrize("name", ["", ".git", ".gitkeep", "README.md"])
def test_a_folder_without_a_manifest_is_refused(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(SlipwayError, match=f"{tmp_path} (is empty|has no)"):
        objects_of([str(tmp_path)])


def test_a_template_may_choose_to_give_nothing(tmp_path):
    (tmp_path / "a.yml.j2").write_text("{% if wanted %}kind: x{% endif %}")
    assert objects_of([str(tmp_path)], render=lambda *_given: "") == []


def test_helms_keep_policy_protects():
    live = json.loads(json.dumps(TOKEN))
    live["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    assert [fate(Ref.of(live), live, "addons", asked) for asked in (False, True)] == [Fate.SPARE, Fate.DELETE]
