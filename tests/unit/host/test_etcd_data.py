"""The lines are shortened from what etcd 3.5.16 printed."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import etcd_data

START = '{"level":"info","msg":"Running: "}\n'
EXIT = "etcd.service: Main process exited, code=exited, status=2/INVALIDARGUMENT\netcd.service: Failed\n"
STOP = "etcd.service: Deactivated successfully.\n"


def refusal_to_open(error):
    return (
        f'{{"level":"panic","msg":"failed to open database","error":"{error}","stacktrace":"backend.newBackend"}}\n'
        "panic: failed to open database\n"
    )


def trace(death, frame):
    return f"{death}\n\ngoroutine 137 [running]:\n{frame}\n\ngoroutine 2 [select]:\ngo.etcd.io/bbolt.(*DB).Begin()\n"


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (refusal_to_open("invalid database"), "failed to open database: invalid database"),
        (trace("panic: assertion failed: Page expected to be: 19", "go.etcd.io/bbolt._assert(...)"), "Page expected"),
        (trace("fatal error: fault", "runtime.throw()\ngo.etcd.io/bbolt.(*page).fastCheck()"), "fault"),
        ('{"level":"fatal","msg":"discovery failed","error":"walpb: crc mismatch"}\n', "crc mismatch"),
        ("panic: cannot use none as id\n", "none as id"),
        ("panic: failed to recover v3 backend from snapshot\n", "v3 backend"),
        ("panic: tocommit(458) is out of range [lastIndex(3)]. Was the raft log corrupted?\n", "tocommit"),
    ],
)
def test_damage_is_told_in_etcds_own_words(log, words):
    assert words in etcd_data.damage_in(START + STOP + START + log + EXIT + START)


@pytest.mark.parametrize(
    "log",
    [
        "flag provided but not defined: -no-such-flag\n",
        trace('panic: unrecognized level: "loud"', "go.etcd.io/etcd/client/pkg/logutil.ConvertToZapLevel()"),
        refusal_to_open("write db: no space left on device"),
        refusal_to_open("open db: permission denied"),
        trace("fatal error: out of memory", "go.etcd.io/bbolt.(*DB).mmap()"),
        '{"level":"warn","msg":"lost TCP streaming connection","error":"unexpected EOF"}\n',
    ],
)
def test_another_cause_is_no_damage(log):
    assert etcd_data.damage_in(START + log + EXIT) == ""


def test_damage_from_before_the_last_run_is_over():
    assert etcd_data.damage_in(START + refusal_to_open("invalid database") + EXIT + START + STOP) == ""


def test_a_member_that_has_served_since_it_died_is_sound():
    """The survey may fail to ask it, for a slow answer or a damaged client certificate."""
    serving = START + '{"level":"info","msg":"ready to serve client requests"}\n'
    death = refusal_to_open("invalid database") + EXIT
    assert etcd_data.damage_in(START + death + serving) == ""
    assert "invalid database" in etcd_data.damage_in(serving + death + START)
