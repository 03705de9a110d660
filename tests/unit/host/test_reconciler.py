"""What the reconciler promises for any component, on real files. Units are left to the lab."""

import dataclasses

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, staging
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Prints
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component, Delivered, File
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files
from unit.state_folder import use_empty_state


@pytest.fixture
def path(tmp_path, monkeypatch):
    use_empty_state(tmp_path, monkeypatch)
    return tmp_path / "etc/app.conf"


def app(path, text, **more):
    """Healthy while its file says `good`."""
    probes = (Prints(["cat", str(path)], ["good"], "it lacks"),)
    return Component(path.stem, files=(File(str(path), text, 0o640),), probes=probes, health_seconds=0, **more)


def ensure(*components, **options):
    reconciler = Reconciler(Deadline(30), **options)
    reconciler.ensure(components)
    return reconciler.result()


def remove(name, **options):
    reconciler = Reconciler(Deadline(30), **options)
    reconciler.remove([name])
    return reconciler.result()


def disk(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def test_check_mode_foretells_the_change_and_touches_nothing(path, tmp_path):
    for text in ("good", "good too"):
        before = disk(tmp_path)
        foretold = ensure(app(path, text), check_mode=True)
        assert foretold["changed"] and disk(tmp_path) == before
        assert ensure(app(path, text)) == foretold
        assert (path.read_text(), path.stat().st_mode & 0o777) == (text, 0o640)
    before = disk(tmp_path)
    assert remove("app", check_mode=True)["changed"] and disk(tmp_path) == before


def test_a_second_run_changes_nothing(path, tmp_path):
    ensure(app(path, "good"))
    before = disk(tmp_path)
    assert not ensure(app(path, "good"))["changed"]
    assert disk(tmp_path) == before


@pytest.mark.parametrize(
    "drift", [lambda path: path.write_text("good?"), lambda path: path.chmod(0o666), lambda path: path.unlink()]
)
def test_drift_is_repaired(path, drift):
    ensure(app(path, "good"))
    drift(path)
    assert ensure(app(path, "good"))["changed"]
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("good", 0o640)


def test_a_failed_gate_undoes_the_components_before_it_and_starts_none_after_it(path):
    first, last = path.with_name("first"), path.with_name("last")
    ensure(*(app(each, "good") for each in (first, path, last)))
    with pytest.raises(SlipwayError, match="app was rolled back") as failure:
        ensure(app(first, "good too"), app(path, "bad"), app(last, "good too"))
    assert [each.read_text() for each in (first, path, last)] == ["good"] * 3
    assert "first was rolled back" in str(failure.value) and "last was" not in str(failure.value)


def test_a_change_that_nobody_waited_for_is_gated_by_the_next_run(path):
    ensure(app(path, "good"))
    ensure(app(path, "bad"), wait=False)
    assert (path.read_text(), ledger.load("app").settled) == ("bad", False)
    with pytest.raises(SlipwayError, match="rolled back"):
        ensure(app(path, "bad"))
    assert (path.read_text(), ledger.load("app").settled) == ("good", True)


def test_a_missing_program_is_refused_before_any_component_is_touched(path, tmp_path):
    program = tmp_path / "bin/tool"
    both = app(path, "good"), Component("tool", delivered=(Delivered(str(program), 0o755),))
    with pytest.raises(SlipwayError, match=f"tool needs {program}"):
        ensure(*both)
    assert not path.exists()
    files.write(staging.path_for(str(program)), "code", 0o600)
    assert "code" not in str(ensure(*both)["diff"])
    assert (program.read_text(), program.stat().st_mode & 0o777, staging.waiting()) == ("code", 0o755, [])


def test_removal_takes_only_what_was_made_and_gives_back_the_operators_file(path):
    files.write(str(path), "mine", 0o600)
    made = path.parent / "new/extra"
    component = app(path, "good")
    ensure(dataclasses.replace(component, files=(*component.files, File(str(made), "x"))))
    assert made.exists() and remove("app")["changed"]
    assert disk(path.parent) == {path: b"mine"}
    assert not remove("app")["changed"]


def test_a_file_that_is_no_longer_wanted_goes(path):
    ensure(Component("app", files=(File(str(path.with_name("old")), "x"),)))
    ensure(app(path, "good"))
    assert disk(path.parent) == {path: b"good"}


def test_a_diff_hides_a_credential_that_was_pasted_in(path):
    ensure(app(path, "good"))
    assert [(each["before"], each["after"]) for each in ensure(app(path, "good too"))["diff"]] == [("good", "good too")]
    path.write_text("password: hunter2")
    assert "hunter2" not in str(ensure(app(path, "good")))


def test_a_component_that_has_lost_its_last_file_stays_in_the_ledger(path):
    ensure(app(path, "good"))
    assert ensure(Component("app"))["changed"] and not path.exists()
    assert ledger.load("app").settled and not ensure(Component("app"))["changed"]
