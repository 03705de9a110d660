"""A list of files that a pattern has left empty removes nothing."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.variables import _has_pattern

GLOB = "{{ query('fileglob', 'addons/*') }}"


@pytest.mark.parametrize(
    ("raw", "found"),
    [
        ({"a": GLOB}, True),
        ({"a": "{{ b | flatten(levels=1) }}", "b": ["{{ c }}"], "c": GLOB}, True),
        ({"a": "{{ b if wanted else [] }}", "b": ["fileglob"], "c": GLOB}, False),
        ({"a": "{{ b }}", "b": "{{ a }}"}, False),
        ({"a": []}, False),
    ],
)
def test_a_pattern_is_found_through_other_variables(raw, found):
    assert _has_pattern("a", raw) == found
