"""The reconciler on real files, for components that have no unit."""

import errno
import os
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import software
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.flags import Named
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, named_files, staging
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Prints
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component, Delivered, File
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files
from unit.state_folder import use_empty_state


@pytest.fixture
def path(tmp_path, monkeypatch):
    use_empty_state(tmp_path, monkeypatch)
    return tmp_path / "etc/policy"


def ensure(*components):
    Reconciler(Deadline(30)).ensure(components)


def failure(*components):
    with pytest.raises(SlipwayError) as caught:
        ensure(*components)
    return str(caught.value)


def reader(*paths):
    """Healthy while its files say `good`."""
    probes = tuple(Prints(["cat", str(each)], ["good"], "it lacks") for each in paths)
    return Component(
        "reader", named=tuple(Named(str(each), "--file") for each in paths), probes=probes, health_seconds=0
    )


def deliver(path, text, held=False):
    files.write(staging.path_for(str(path)), text, 0o600)
    named_files.hand_over({"software": [str(path)]}, [str(path)] * held)
    ensure(*software.components(software.Spec(files={str(path): 0o640}, held=[str(path)] * held)))


def unlist():
    named_files.hand_over({"software": []}, [])
    Reconciler(Deadline(30)).remove(["software"])


def test_a_file_moves_from_the_software_to_the_files_and_the_original_still_comes_back(path):
    files.write(str(path), "the operator's", 0o644)
    deliver(path, "good")
    named_files.hand_over({"software": [], "files": [str(path)]}, [])
    ensure(*software.components(software.Spec(placed={str(path): {"mode": 0o640, "owner": ""}})))
    Reconciler(Deadline(30)).remove(["software"])
    assert path.read_text() == "good"
    Reconciler(Deadline(30)).remove(["files"])
    assert path.read_text() == "the operator's"


def test_a_new_content_waits_for_its_reader_and_stays_the_softwares(path):
    deliver(path, "good")
    ensure(reader(path))
    deliver(path, "good too", held=True)
    assert path.read_text() == "good"
    ensure(reader(path))
    assert (path.read_text(), path.stat().st_mode & 0o777, staging.waiting()) == ("good too", 0o640, [])
    assert ledger.load("software").files[str(path)]["digest"] == files.file_digest(str(path))


def test_a_bad_delivery_is_taken_back(path):
    deliver(path, "good")
    ensure(reader(path))
    deliver(path, "bad", held=True)
    assert "reader was rolled back" in failure(reader(path))
    assert path.read_text() == "good"
    assert ledger.load("software").files[str(path)]["digest"] == files.file_digest(str(path))


def test_a_bad_edit_by_hand_is_set_aside_and_a_link_stays_one(path, tmp_path):
    (tmp_path / "real").write_text("good")
    files.point(str(path), str(tmp_path / "real"))
    ensure(reader(path))
    path.write_text("typo")
    rejected = Path(failure(reader(path)).partition("the new one is in ")[2].partition(".\n")[0])
    assert (path.read_text(), path.is_symlink(), rejected.read_text()) == ("good", True, "typo")


def test_a_rollback_does_not_reopen_a_file_that_was_closed_meanwhile(path):
    files.write(str(path), "good", 0o644)
    ensure(reader(path))
    path.chmod(0o600)
    path.write_text("typo")
    failure(reader(path))
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("good", 0o600)


def test_a_first_start_that_fails_leaves_the_operators_file_alone(path):
    assert "which this host lacks" in failure(reader(path))
    for text in ("bad", "worse"):
        files.write(str(path), text, 0o600)
        failure(reader(path))
        assert path.read_text() == text


def test_a_file_that_leaves_the_software_outlasts_its_reader(path):
    deliver(path, "good")
    ensure(reader(path))
    unlist()
    assert path.exists()
    ensure(Component("reader", directories={str(path.parent.with_name("other")): 0o755}))
    assert not path.parent.exists()
    assert list(ledger.load_all()) == ["reader"]


def test_a_file_that_is_listed_again_stays(path):
    deliver(path, "good")
    ensure(reader(path))
    unlist()
    deliver(path, "good", held=True)
    ensure(reader(path))
    Reconciler(Deadline(30)).remove(["reader"])
    assert (path.read_text(), list(ledger.load_all())) == ("good", ["software"])
    unlist()
    assert not path.exists()


def test_a_full_disk_before_any_replacement_is_no_failed_rollback(path, monkeypatch):
    component = Component("kubectl", delivered=(Delivered(str(path), 0o755),))
    files.write(staging.path_for(str(path)), "old", 0o600)
    ensure(component)
    files.write(staging.path_for(str(path)), "new", 0o600)

    def full_beside_it(write):
        def limited(source, target, *more):
            if target == str(path):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(source, target, *more)

        return limited

    for name in ("place", "preserve"):
        monkeypatch.setattr(files, name, full_beside_it(getattr(files, name)))
    assert failure(component).splitlines() == [
        "[Errno 28] No space left on device",
        "No file of kubectl had been replaced, so there was nothing to undo.",
    ]
    assert (path.read_text(), ledger.load("kubectl").settled) == ("old", True)


def test_a_dispensable_component_whose_first_installation_fails_is_removed_but_a_healthy_one_stays(path):
    def saying(text):
        probes = (Prints(["cat", str(path)], ["good"], "it lacks"),)
        return Component("extra", files=(File(str(path), text),), probes=probes, health_seconds=0, dispensable=True)

    assert "extra was rolled back: it is removed again" in failure(saying("bad"))
    assert (path.exists(), ledger.load_all()) == (False, {})
    ensure(saying("good"))
    assert "extra was rolled back to its previous files" in failure(saying("bad"))
    assert path.read_text() == "good"
