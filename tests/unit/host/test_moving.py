"""Moving a program's data, on real files. The program is a file that names its folder; units are left to the lab."""

import contextlib
import dataclasses
import errno
import itertools
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import store
from ansible_collections.slipway.k8s.plugins.module_utils.data_folders import KINDS
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import disks, stores
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import gates, ledger, moving
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Prints
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component, File
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import placement
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import etcd_version
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import mounts, process, systemd
from unit.state_folder import use_empty_state


class Killed(BaseException):
    pass


class Host:
    """`old` is the usual folder, and `new` is on a disk of its own."""

    def __init__(self, root, patch):
        self.root, self.old, self.disk, self.new = root, root / "old", root / "disk", root / "disk/new"
        self.disk.mkdir(parents=True)
        self.mounted = ["/", str(self.disk)]
        use_empty_state(root, patch)
        kind = dataclasses.replace(KINDS["etcd"], default=str(self.old), user="", vital="member/log")
        patch.setitem(KINDS, "etcd", kind)
        self.runs = True
        patch.setattr(systemd, "stop", lambda *_: setattr(self, "runs", False))
        patch.setattr(systemd, "resume", lambda *_: setattr(self, "runs", True))
        patch.setattr(mounts, "mounted", lambda: self.mounted)
        patch.setattr(mounts, "types", lambda: dict.fromkeys(self.mounted, "ext4"))
        patch.setattr(disks, "FSTAB", str(root / "fstab"))
        patch.setattr(os, "fsync", lambda _descriptor: None)
        self.ensure(self.old)
        (self.old / "member").mkdir()
        (self.old / "member/log").write_text("first\n")

    def ensure(self, folder, health="good", version="", **options):
        """The probe writes, as a member does as soon as it runs."""
        config = self.root / "config"
        script = f"[ ! -d {folder}/member ] || echo ran in {folder.name} >> {folder}/member/log; cat {config}"
        probe = Prints(["sh", "-c", script], ["good"], "it lacks")
        files = (File(str(config), f"{health} {folder}"),)
        reconciler = Reconciler(Deadline(30), **options)
        component = Component(
            "etcd", version=version, store=str(folder), files=files, probes=(probe,), health_seconds=0
        )
        reconciler.ensure([component])
        return reconciler.changes

    def logs(self):
        return {path.parent.parent: path.read_text() for path in self.root.rglob("member/log")}

    def may_start(self, folder):
        command = ["/bin/sh", "-ec", store.GUARD, placement.path_of("etcd"), folder]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch)


@pytest.mark.parametrize("place", ["disk/new", "beside/deep"])
def test_the_data_moves_as_foretold_and_leaves_nothing_behind(host, place):
    target = host.root / place
    foretold = host.ensure(target, check_mode=True)
    assert f"move the data of etcd from {host.old} to {target}" in foretold and not target.exists()
    assert host.ensure(target) == foretold
    assert host.logs() == {target: f"first\nran in {target.name}\n"} and not host.old.exists()
    assert host.ensure(target) == []


def test_a_failed_gate_takes_back_what_was_written_in_the_new_folder(host):
    with pytest.raises(SlipwayError, match=f"moved back to {host.old}"):
        host.ensure(host.new, "bad")
    assert host.logs() == {host.old: "first\nran in new\n"} and not host.new.exists()
    assert host.ensure(host.old) == []


@pytest.mark.parametrize(("health", "then"), [("good", "new"), ("good", "old"), ("bad", "old")])
def test_wherever_a_run_is_killed_the_newest_data_counts_and_the_next_run_finishes(tmp_path, health, then):
    for point in range(200):
        with pytest.MonkeyPatch.context() as patch:
            host, calls = Host(tmp_path / str(point), patch), itertools.count()
            with pytest.MonkeyPatch.context() as killing:
                for name in ("rename", "replace", "rmdir", "mkdir"):
                    killing.setattr(os, name, dying(getattr(os, name), calls, point))
                try:
                    host.ensure(host.new, health)
                except Killed:
                    pass
                except SlipwayError:
                    break
                else:
                    break
            counting = host.logs()[host.root / placement.of("etcd").folder]
            assert counting == max(host.logs().values(), key=len)
            target = getattr(host, then)
            host.ensure(target)
            assert host.logs() == {target: f"{counting}ran in {then}\n"}, point
            assert host.ensure(target) == [] and not list(host.root.rglob(stores.DRAFT))
    assert 15 < point < 199


def dying(function, calls, point):
    def call(*arguments, **options):
        if next(calls) >= point:
            raise Killed
        return function(*arguments, **options)

    return call


@pytest.mark.parametrize("name", ["member", "photos"])
def test_foreign_data_is_refused_but_lost_and_found_is_not(host, name):
    (host.disk / "lost+found").mkdir()
    (host.disk / name).mkdir()
    with pytest.raises(SlipwayError, match=f"it holds {name},"):
        host.ensure(host.disk)
    (host.disk / name).rmdir()
    host.ensure(host.disk)
    assert list(host.logs()) == [host.disk]


def test_a_full_disk_a_nested_folder_and_a_mount_in_the_data_are_refused(host, monkeypatch):
    with pytest.raises(SlipwayError, match="within the other"):
        host.ensure(host.old / "deeper")
    monkeypatch.setattr(shutil, "disk_usage", lambda _folder: SimpleNamespace(free=100 << 20))
    with pytest.raises(SlipwayError, match="has 100 MiB free, and the data needs 161"):
        host.ensure(host.new)
    host.mounted.append(f"{host.old}/member/wal")
    with pytest.raises(SlipwayError, match="never crosses a mount"):
        host.ensure(host.root / "beside")
    assert host.logs() == {host.old: "first\n"}


def test_a_disk_that_is_in_fstab_or_was_in_use_must_be_mounted(host):
    (host.root / "fstab").write_text(f"# a comment\nLABEL=fast {host.disk}/ ext4 nofail 0 2\n")
    host.mounted.pop()
    with pytest.raises(SlipwayError, match=f"{host.disk} is not mounted"):
        host.ensure(host.new)
    assert not host.new.exists()
    (host.root / "fstab").unlink()
    host.mounted.append(str(host.disk))
    host.ensure(host.new)
    host.mounted.pop()
    for folder in (host.new, host.old):
        with pytest.raises(SlipwayError, match=f"{host.disk} is not mounted"):
            host.ensure(folder)
    assert host.may_start(host.new).stdout == f"{host.disk} is not mounted.\n"


def test_the_unit_starts_only_on_the_folder_on_record_or_without_a_record(host):
    assert (host.may_start(host.old).returncode, host.may_start(host.new).returncode) == (0, 1)
    placement.forget("etcd")
    assert host.may_start(host.old).returncode == 0


def test_another_name_of_the_same_folder_loses_nothing(host):
    host.old.rename(host.new)
    host.old.symlink_to(host.new)
    host.ensure(host.new)
    assert (host.new / "member/log").read_text() == "first\nran in new\n"


def test_removal_deletes_only_the_programs_data_and_gives_the_folder_back(host):
    host.new.mkdir(mode=0o751)
    host.ensure(host.new)
    host.new.chmod(0o700)
    host.old.mkdir()
    for folder in (host.old, host.new):
        (folder / "later").touch()
    Reconciler(Deadline(30)).remove(["etcd"], with_data=True)
    assert [os.listdir(folder) for folder in (host.old, host.new)] == [["later"]] * 2
    assert host.new.stat().st_mode & 0o777 == 0o751 and placement.recorded("etcd") is None


def test_removal_says_that_data_stays_on_a_disk_that_is_not_mounted(host):
    host.ensure(host.new)
    host.mounted.pop()
    reconciler = Reconciler(Deadline(30))
    reconciler.remove(["etcd"], with_data=True)
    assert "data stays on that disk" in reconciler.tolerated[0] and host.logs()


def cut_short_before_the_gate(host):
    host.ensure(host.new, wait=False)
    assert set(host.logs()) == {host.old, host.new}


@pytest.mark.parametrize("is_replaced", [True, False])
@pytest.mark.parametrize("then", ["restore there", "restore here", "move back", "removal"])
def test_the_outdated_copy_stays_if_it_is_the_last(host, is_replaced, then):
    cut_short_before_the_gate(host)
    shutil.rmtree(host.new)
    if not is_replaced:
        host.mounted.pop()
    with contextlib.suppress(SlipwayError):
        if then.startswith("restore"):
            folder = host.old if then == "restore there" else host.new
            assert "outdated" in moving.claim("etcd", str(folder))[0]
            (folder / "member").mkdir()
            (folder / "member/log").write_text("restored\n")
            host.ensure(folder)
        elif then == "move back":
            host.ensure(host.old)
        else:
            Reconciler(Deadline(30)).remove(["etcd"])
    assert "first\n" in [path.read_text() for path in host.old.glob("*/log")]


def test_the_version_is_asked_for_before_a_rollback_stops_the_member(host, monkeypatch):
    host.ensure(host.old, version="3.5.0")
    monkeypatch.setattr(etcd_version, "has_outgrown", lambda _version: host.runs)
    gate = gates.await_probes
    monkeypatch.setattr(gates, "await_probes", lambda *given: systemd.resume("etcd") or gate(*given))
    with pytest.raises(SlipwayError, match=r"stays at 3\.6\.0"):
        host.ensure(host.new, "bad", version="3.6.0")
    assert list(host.logs()) == [host.old]


def test_a_program_whose_data_cannot_move_back_is_started_where_it_is(host, monkeypatch):
    cut_short_before_the_gate(host)
    run = process.run
    monkeypatch.setattr(process, "run", lambda words, end: run(["false"] if words[0] == "cp" else words, end))
    with pytest.raises(SlipwayError, match=f"Its data stays in {host.new}"):
        host.ensure(host.new, "bad")
    assert host.runs and placement.of("etcd").folder == str(host.new)


def test_containerd_is_not_stopped_for_a_move_that_its_containers_forbid(host, monkeypatch):
    placement.save("containerd", placement.Placement(str(host.new)))
    monkeypatch.setattr(stores, "has_containers", lambda: True)
    host.runs = True
    with pytest.raises(SlipwayError, match="containers run on"):
        moving.move("containerd", str(host.old), Deadline(30))
    assert host.runs


def test_an_old_copy_that_cannot_be_deleted_is_named_with_the_way_out(host, monkeypatch):
    def read_only(path):
        raise OSError(errno.EROFS, "Read-only file system", path)

    cut_short_before_the_gate(host)
    monkeypatch.setattr(shutil, "rmtree", lambda path, **quietly: quietly or read_only(path))
    with pytest.raises(SlipwayError, match=f"old copy in {host.old} could not be deleted.*unmount"):
        host.ensure(host.new)


def test_a_folder_within_another_name_of_the_present_one_is_refused(host, monkeypatch):
    """As with a bind mount. The present folder is closed to the user once the data has left it."""
    is_same = disks.is_same
    monkeypatch.setattr(disks, "is_same", lambda *two: set(two) == {str(host.disk), str(host.old)} or is_same(*two))
    with pytest.raises(SlipwayError, match="within the other"):
        host.ensure(host.new)


def test_a_lost_ledger_does_not_make_the_usual_folder_ours_again(host):
    host.ensure(host.new)
    (host.old / "member.mine").mkdir(parents=True)
    ledger.save(ledger.Entry("etcd", data={str(host.old): []}, salvaged=True))
    Reconciler(Deadline(30)).remove(["etcd"], with_data=True)
    assert os.listdir(host.old) == ["member.mine"] and not host.logs()


def test_a_folder_whose_owner_was_never_changed_keeps_it(host, monkeypatch):
    """An earlier release took the folder as it was."""
    ledger.save(dataclasses.replace(ledger.load("etcd"), directories=[], found_as={}))
    changed, chown = [], os.chown
    monkeypatch.setattr(os, "chown", lambda path, *owner: changed.append(path) or chown(path, *owner))
    host.ensure(host.new)
    assert host.old.exists() and str(host.old) not in changed


@pytest.mark.parametrize("was_there", [True, False])
def test_the_usual_folder_is_left_as_it_was_before_the_program_first_ran(host, was_there):
    """containerd makes its folder, or closes it, on a host that has no variable yet."""
    before = {
        "data": {str(host.old): [] if was_there else None},
        "data_modes": {str(host.old): 0o755} if was_there else {},
    }
    ledger.save(dataclasses.replace(ledger.load("etcd"), directories=[], found_as={}, **before))
    host.old.chmod(0o700)
    host.ensure(host.new)
    assert [path.stat().st_mode & 0o777 for path in host.root.glob("old")] == [0o755] * was_there
