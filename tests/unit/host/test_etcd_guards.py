"""What the modules decide before they remove a member or its data, given what etcd and systemd say."""

from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components.etcd import peer_url
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger
from ansible_collections.slipway.k8s.plugins.module_utils.host.services.etcd_api import Member
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import systemd
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.etcd import etcd_members, member

ADDRESS = "192.0.2.2"


def removal_of(name, monkeypatch):
    api = SimpleNamespace(await_members=lambda _deadline: [Member("7", name, [peer_url(ADDRESS)], False)])
    monkeypatch.setattr(etcd_members, "connect", lambda _addresses: api)
    params = {"staying": [], "remove": [ADDRESS], "names": {ADDRESS: "gone"}}
    return etcd_members.remove_members(Call(params, True, False, Deadline(60)))


def test_a_member_by_another_name_stays(monkeypatch):
    with pytest.raises(SlipwayError, match="is cp2, not gone"):
        removal_of("cp2", monkeypatch)


@pytest.mark.parametrize("name", ["gone", ""])
def test_the_member_meant_goes_even_if_it_never_started(name, monkeypatch):
    assert removal_of(name, monkeypatch)["changed"]


def deletion(folder, monkeypatch, entry, unit_state):
    monkeypatch.setattr(member.etcd_data, "member", lambda: str(folder))
    monkeypatch.setattr(member, "_reconcile", lambda _call: {"changes": []})
    monkeypatch.setattr(ledger, "load", lambda _name: entry)
    monkeypatch.setattr(systemd, "state", lambda *_: systemd.UnitState(exists=True, state=unit_state))
    return member.manage(Call({"state": "absent", "delete_data": True}, True, False, Deadline(60)))


def test_the_data_of_somebody_elses_running_etcd_stays(tmp_path, monkeypatch):
    with pytest.raises(SlipwayError, match="that Slipway did not install is running"):
        deletion(tmp_path, monkeypatch, None, "active")


@pytest.mark.parametrize(("entry", "unit_state"), [(ledger.Entry("etcd"), "active"), (None, "inactive")])
def test_data_is_deleted_with_its_member_or_after_it(tmp_path, monkeypatch, entry, unit_state):
    assert deletion(tmp_path, monkeypatch, entry, unit_state)["changed"]
