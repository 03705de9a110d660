from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, soundness

KEYS = authority.create({}, datetime(2026, 1, 1, tzinfo=UTC))


def test_a_harmless_edit_is_accepted():
    assert soundness.check({path: text + "\n" for path, text in KEYS.items()}, KEYS) is None


@pytest.mark.parametrize("path", sorted(KEYS.keys() - {layout.ROTATION}))
@pytest.mark.parametrize("text", ["{", "word", "-----BEGIN PRIVATE KEY-----\ncut short"])
def test_a_file_that_cannot_work_is_named_and_not_quoted(path, text):
    with pytest.raises(SlipwayError, match=path) as caught:
        soundness.check({**KEYS, path: text}, [path])
    assert "PRIVATE" not in str(caught.value)


def test_the_key_of_another_ca_is_refused():
    with pytest.raises(SlipwayError, match="not a pair"):
        soundness.check({**KEYS, layout.key("ca"): KEYS[layout.key("etcd/ca")]}, [layout.key("ca")])
