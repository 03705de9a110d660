"""An expired watchdog signals its process group, so each case runs in a session of its own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, socket, subprocess, threading, time
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.watchdog import watchdog

def expire(work):
    try:
        with watchdog(0.05, "waiting"):
            work()
    except DeadlineExceeded as error:
        print(error, flush=True)
"""
EXPIRED = "The deadline passed while waiting."


def printed(script):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
        stdout=subprocess.PIPE,
        text=True,
        timeout=30,
        check=True,
    ).stdout.splitlines()


def test_a_silent_connection_ends_although_its_owner_retries_every_exception():
    assert printed("""
        ours, theirs = socket.socketpair()
        def retry():
            while True:
                try:
                    ours.recv(1)
                except Exception:
                    pass
        expire(retry)
    """) == [EXPIRED]


def test_the_workers_children_end_and_the_worker_lives_on():
    assert printed("""
        child = subprocess.Popen(["sleep", "20"])
        expire(child.wait)
        print(child.wait(), signal.getsignal(signal.SIGTERM).name)
    """) == [EXPIRED, "-15 SIG_DFL"]


def test_a_worker_that_leads_no_group_ends_only_what_it_has_started():
    assert printed("""
        if os.fork():
            os.wait()
            print("unharmed")
        else:
            child = subprocess.Popen(["sh", "-c", "(echo; sleep 20; echo survived) & wait"], stdout=subprocess.PIPE)
            child.stdout.readline()
            expire(child.wait)
            print(child.wait(), child.stdout.read())
    """) == [EXPIRED, "-15 b''", "unharmed"]


def test_an_inner_watchdog_leaves_the_outer_one_armed():
    assert printed("""
        def nested():
            with watchdog(20, "an inner task"):
                pass
            time.sleep(20)
        expire(nested)
    """) in ([EXPIRED], ["The deadline passed while an inner task."])


def test_work_that_fails_in_time_keeps_its_error_and_leaves_nothing_armed():
    assert printed("""
        try:
            with watchdog(20, "waiting"):
                raise KeyError("own")
        except KeyError as error:
            print(error, threading.active_count(), signal.getsignal(signal.SIGUSR1).name)
    """) == ["'own' 1 SIG_DFL"]


def test_it_gives_way_when_the_others_are_done_or_else_at_its_deadline():
    assert printed("""
        answers = iter([False, False, True, "not asked"])
        for seconds, is_over in ((600, lambda: next(answers)), (0.2, lambda: False)):
            try:
                with watchdog(seconds, "waiting", is_over):
                    time.sleep(600)
            except DeadlineExceeded as error:
                print(error)
        print(next(answers))
    """) == [EXPIRED, EXPIRED, "not asked"]
