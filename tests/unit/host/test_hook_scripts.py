import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.hooks import interpreter


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"#!/bin/sh\nexit", ["/bin/sh"]),
        (b"#! /usr/bin/env -S python3 -u \n", ["/usr/bin/env", "-S python3 -u"]),
        (b"\x7fELF\x02", []),
    ],
)
def test_a_script_is_given_to_its_interpreter_as_the_kernel_would(start, words):
    assert interpreter(start) == words
