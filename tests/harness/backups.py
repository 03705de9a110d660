"""Checks of a cluster's backups."""

import os
import re
import shlex
import threading
import zlib
from contextlib import contextmanager

from harness.inspection import existing
from harness.lab import LAB, call

FOLDER = "/var/lib/slipway/backups"
BOTH_WAYS = ["slipway_backup_passphrase", "slipway_backup_plaintext"]


def held(lab, host, kind=""):
    return [path.rpartition("/")[2] for path in existing(lab, host, f"{FOLDER}/{kind}*")]


def schedule(lab, host):
    """As the running timer has it, or nothing."""
    shown = lab.ssh(host, "systemctl show --property=ActiveState,TimersCalendar slipway-backup.timer")
    return re.search(r"OnCalendar=(.*?) ;", shown).group(1) if "ActiveState=active" in shown else ""


def run_timers_job(lab, host):
    """Returns the name of the new backup."""
    before = held(lab, host)
    lab.ssh(host, "sleep 1; systemctl start slipway-backup")
    (name,) = set(held(lab, host)) - set(before)
    return name


def assert_daily(lab, *hosts):
    assert [schedule(lab, host) for host in hosts] == ["*-*-* 00:00:00"] * len(hosts)


def assert_backs_up_encrypted(lab, host, passphrase):
    path = f"{FOLDER}/{run_timers_job(lab, host)}"
    opening = "openssl enc -d -aes-256-cbc -pbkdf2 -iter 600000 -pass fd:3"
    assert "snapshot.db" in lab.ssh(
        host, f"exec 3<&0; head -c -32 {path} | {opening} | tar -tz", stdin=f"{passphrase}\n"
    )


def assert_plain_backup_is_refused(lab, folder):
    """While neither variable is set."""
    before = set(folder.iterdir())
    lab.fail("backup", saying=["Nothing was changed", *BOTH_WAYS], backup_file=str(folder))
    assert set(folder.iterdir()) == before


def assert_staleness_needs_attention(lab, host):
    run_timers_job(lab, host)
    lab.ssh(host, f"touch --date='2 years ago' {FOLDER}/.last")
    lab.fail("status", saying=f"{host}: backup-schedule: the backups are stale")
    run_timers_job(lab, host)


def undo(run):
    """Run the command that a restore has printed, as it stands."""
    (command,) = set(re.findall(r"To undo the restore, run:\n +(.*)", run.output))
    done = call(LAB, "run", *shlex.split(command), check=False)
    if log := os.environ.get("SLIPWAY_TEST_LOG"):
        with open(log, "a") as file:
            file.write(f"\n$ {command}\n{done.stdout}{done.stderr}")
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-2000:]}"


@contextmanager
def no_open_archive_in(folder):
    """All the while. So none would be left, wherever the run were killed."""
    seen, runs, ended = set(), set(), threading.Event()

    def watch():
        while not ended.wait(0.05):
            seen.update(open_secrets_in(folder))
            runs.update(place for place, _folders, _names in os.walk(folder) if "ansible-local-" in place)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
    assert runs, "Ansible's temporary folder was elsewhere"
    assert not seen


def open_secrets_in(folder):
    """The files that are an open archive, or etcd's database."""
    found = set()
    for path in (os.path.join(place, name) for place, _folders, names in os.walk(folder) for name in names):
        try:
            with open(path, "rb") as file:
                start = file.read(1 << 16)
            start = zlib.decompressobj(31).decompress(start) if start.startswith(b"\x1f\x8b") else start
        except (OSError, zlib.error):  # the run has removed it meanwhile
            continue
        is_database = start[16:20] == bytes.fromhex("edda0ced")
        if is_database or start.startswith(b"keys/"):
            found.add(path)
    return found
