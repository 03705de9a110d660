import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import echo


@pytest.mark.parametrize("takes_note", [True, False])
def test_a_call_counts_only_if_the_other_side_has_taken_note(takes_note):
    ours, theirs = socket.socketpair()

    def answer():
        with theirs:
            echo.exchange(theirs, "uid")
            theirs.recv(1)
            theirs.sendall(b"." * takes_note)

    with ours, ThreadPoolExecutor(1) as pool:
        pool.submit(answer)
        with contextlib.nullcontext() if takes_note else pytest.raises(OSError, match="taken note"):
            echo.call(ours, "uid")
