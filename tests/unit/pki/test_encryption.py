import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, certificates, encryption, rotation

NOW = datetime(2026, 1, 1, tzinfo=UTC)
START = authority.create({}, NOW)
KMS = {"kms": {"apiVersion": "v2", "name": "vault", "endpoint": "unix:///kms"}}
PLAIN = {"identity": {}}


def local(kind, *names):
    return {kind: {"keys": [{"name": name, "secret": f"secret of {name}"} for name in names]}}


def config(*rules):
    listed = [{"resources": names.split(), "providers": providers} for names, *providers in rules]
    return json.dumps({"kind": "EncryptionConfiguration", "resources": listed})


def prefixes(text):
    return [[each.removeprefix("k8s:enc:") for each in rule["prefixes"]] for rule in encryption.described(text)]


def test_servers_one_stage_apart_read_and_trust_what_the_other_writes_and_signs():
    stages = [START]
    for stage in (*rotation.KEYS.stages, "idle"):
        stages.append(rotation.advance(stages[-1], stage, {}, NOW))
        changed = {path for path in START if stages[-1][path] != stages[-2][path]}
        assert changed == set(rotation.changing(stage, manages_etcd=True))
    for pair in pairwise(stages):
        for one, other in (pair, pair[::-1]):
            assert prefixes(one[layout.ENCRYPTION_CONFIG])[0][0] in prefixes(other[layout.ENCRYPTION_CONFIG])[0]
            signer = authority.public_half(one[layout.SERVICE_ACCOUNT_KEY])
            assert signer in certificates.blocks(other[layout.SERVICE_ACCOUNT_PUBLIC_KEY])
    for path in (layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY, layout.ENCRYPTION_CONFIG):
        assert START[path] not in stages[-1][path]
    assert "key1" not in stages[-1][layout.ENCRYPTION_CONFIG]


def test_only_keys_in_the_file_are_replaced_and_the_providers_stay():
    text = config(
        ("secrets", local("aesgcm", "a", "b"), KMS, local("aescbc", "c")),
        ("configmaps", KMS, local("aescbc", "c"), PLAIN),
        ("events", PLAIN),
    )
    (new, kms), *others = prefixes(
        encryption.without_old_keys(encryption.switched(encryption.with_new_keys(text, NOW)))
    )
    assert new.startswith("aesgcm:v1:slipway-20260101000000-")
    assert (kms, others) == ("kms:v2:vault:", [["kms:v2:vault:", ""], [""]])


def test_rules_that_share_an_anchor_each_get_one_key():
    text = """
        kind: EncryptionConfiguration
        resources:
          - {resources: [secrets], providers: &shared [secretbox: {keys: [{name: a, secret: b}]}]}
          - {resources: [configmaps], providers: *shared}
    """
    assert list(map(len, prefixes(encryption.with_new_keys(text, NOW)))) == [2, 2]


def test_borrowing_twice_reads_all_masks_no_rule_and_gives_back_the_very_file():
    own = "# Mine.\r\n" + config(("*.", local("secretbox", "new")))
    first = encryption.borrowing(own, config(("secrets jobs.batch", local("aescbc", "old"), KMS)))
    second = encryption.borrowing(first, config(("*.*", local("aescbc", "older"))))
    assert [rule["resources"] for rule in encryption.described(second)] == [["*."], ["jobs.batch"], ["*.*"]]
    assert prefixes(second)[0] == ["secretbox:v1:new:", "", "aescbc:v1:old:", "aescbc:v1:older:"]
    assert [rule[0] for rule in prefixes(second)[1:]] == ["", ""]
    assert encryption.given_back(second) == encryption.given_back(own) == own


def test_an_edit_of_a_borrowing_file_is_never_undone():
    borrowed = encryption.borrowing(config(("secrets", local("secretbox", "new"))), START[layout.ENCRYPTION_CONFIG])
    edited = borrowed.replace('"secrets"', '"secrets", "configmaps"')
    for text in (edited, encryption.borrowing(edited, START[layout.ENCRYPTION_CONFIG])):
        assert encryption.given_back(text) == edited.partition("\n")[2]


def test_a_kms_is_borrowed_for_one_rule_only():
    theirs = config(("events", PLAIN), ("*.*", KMS, PLAIN))
    assert prefixes(encryption.borrowing(theirs + " ", theirs)) == prefixes(theirs)
    own = config(("events", PLAIN), ("*.*", local("secretbox", "new")))
    assert prefixes(encryption.borrowing(own, theirs)) == [[""], ["secretbox:v1:new:", "kms:v2:vault:", ""]]
    with pytest.raises(SlipwayError, match="only one rule may name a KMS"):
        encryption.borrowing(config(("secrets", KMS)), theirs)


@pytest.mark.parametrize("text", ["", "{", "- a", config(), config(("secrets",)), config(("secrets", local("aescbc")))])
def test_what_is_no_configuration_is_said_so(text):
    with pytest.raises(encryption.Unreadable):
        encryption.described(text)
