import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, certificates, rotation

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ORDER = ("trust", "reissue", "drop", "idle")
START = authority.create({}, NOW)


def stages(start=START, supplied=None):
    found = {"start": start}
    for before, stage in zip(("start", *ORDER), ORDER, strict=False):
        found[stage] = rotation.advance(found[before], stage, supplied or {}, NOW)
    return found


def accepts(trusting, signing, name):
    leaf = certificates.Leaf("leaf", name, "someone")
    pem, _key = certificates.issue(leaf, signing[layout.certificate(name)], signing[layout.key(name)], NOW)
    cas = certificates.blocks(trusting[layout.certificate(name)])
    return any(certificates.why_unusable(pem, ca, NOW) is None for ca in cas)


@pytest.mark.parametrize("name", authority.CA_SUBJECTS)
def test_hosts_one_stage_apart_accept_each_other_and_the_old_ca_ends(name):
    keys = list(stages().values())
    for earlier, later in pairwise(keys):
        assert accepts(earlier, later, name)
        assert accepts(later, earlier, name)
    assert not accepts(keys[-1], START, name)
    assert START[layout.key(name)] not in keys[-1][layout.key(name)]


@pytest.mark.parametrize("manages_etcd", [True, False])
def test_exactly_the_announced_files_change(manages_etcd):
    keys = stages({path: START[path] for path in authority.paths(manages_etcd)})
    for serial, (before, stage) in enumerate(zip(keys, ORDER, strict=False), 1):
        changed = {path for path, content in keys[stage].items() if content != keys[before].get(path)}
        assert changed == set(rotation.changing(stage, manages_etcd))
        assert json.loads(keys[stage][layout.ROTATION]) == {"format": 1, "serial": serial, "stage": stage}


def test_the_operators_ca_takes_the_place_of_a_new_one():
    certificate, key = certificates.new_ca("theirs", NOW)
    end = stages(supplied={layout.CA: certificate, layout.key("ca"): key})["idle"]
    assert (end[layout.CA], end[authority.SIGNER], end[layout.key("ca")]) == (certificate, certificate, key)


def test_the_stages_form_a_ring():
    assert [rotation.CAS.before(stage) for stage in ORDER] == ["idle", "trust", "reissue", "drop"]
