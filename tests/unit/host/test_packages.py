"""Against the real dpkg and apt, in a root of their own."""

import fcntl
import hashlib
import shutil
import subprocess

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, provisions
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.reconciler import Reconciler
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import packages
from unit.state_folder import use_empty_state

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
NAMES = ["sample-configured", "sample-held", "sample-plain"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    monkeypatch.setenv("DPKG_ROOT", str(root))
    monkeypatch.setenv("DPKG_FORCE", "not-root,bad-path,script-chrootless")
    monkeypatch.setattr(packages, "DPKG_STATUS", str(root / "var/lib/dpkg/status"))
    for name in NAMES:
        source = tmp_path / name
        for folder in ("DEBIAN", "etc"):
            (source / folder).mkdir(parents=True)
            (source / folder).chmod(0o755)
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
        (source / "DEBIAN/control").write_text(control)
        (source / "DEBIAN/conffiles").write_text(f"/etc/{name}\n")
        (source / "DEBIAN/postinst").write_text(f'#!/bin/sh\necho "$SYSTEMD_OFFLINE" > {tmp_path}/{name}.offline\n')
        (source / "DEBIAN/postinst").chmod(0o755)
        (source / "etc" / name).write_text("default")
        subprocess.run(["dpkg-deb", "--build", source], check=True)
        subprocess.run(["dpkg", f"--root={root}", "--install", f"{source}.deb"], check=True)
    return root


def test_a_package_that_the_operator_has_adopted_stays(root):
    (root / "etc/sample-configured").write_text("mine")
    subprocess.run(["dpkg", f"--root={root}", "--set-selections"], input=b"sample-held hold\n", check=True)
    assert packages.held() == {"sample-held": True}
    assert "sample-configured, sample-held" in packages.remove(NAMES, Deadline(60))
    assert sorted(each.name for each in (root / "etc").iterdir()) == NAMES[:2]


def test_dpkgs_lock_is_awaited_and_named_when_time_runs_out(root, monkeypatch):
    with open(root / "var/lib/dpkg/lock-frontend", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        monkeypatch.setattr(packages, "LOCK_POLL_SECONDS", 3600)
        with pytest.raises(DeadlineExceeded, match=r"package manager's lock: .*locked by another process"):
            packages.remove(NAMES, Deadline(60))
        monkeypatch.setattr(packages, "LOCK_POLL_SECONDS", 0)
        monkeypatch.setattr(packages.time, "sleep", lambda _seconds: fcntl.lockf(lock, fcntl.LOCK_UN))
        assert packages.remove(NAMES, Deadline(60)) is None
    assert not (root / "etc").exists()


@pytest.fixture
def repository(root, tmp_path, monkeypatch):
    """apt has no lists yet, and offers sample-plain, which needs sample-held."""
    subprocess.run(["dpkg", f"--root={root}", "--purge", *NAMES], check=True)
    for folder in ("etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/log/apt"):
        (root / folder).mkdir(parents=True)
    index = ""
    for name in NAMES:
        content = (tmp_path / f"{name}.deb").read_bytes()
        index += (tmp_path / name / "DEBIAN/control").read_text() + "Depends: sample-held\n" * (name == "sample-plain")
        index += f"Filename: ./{name}.deb\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n\n"
    (tmp_path / "Packages").write_text(index)
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{tmp_path} ./\n")
    settings = {"Dir": root, "Dir::State::status": root / "var/lib/dpkg/status", "DPkg::Options::": f"--root={root}"}
    (tmp_path / "apt.conf").write_text("".join(f'{name} "{value}";\n' for name, value in settings.items()))
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))


def test_the_lists_lock_is_awaited_and_what_its_holder_installs_is_not_claimed(root, repository, tmp_path, monkeypatch):
    claimed = set()
    with open(root / "var/lib/apt/lists/lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)

        def holder_finishes(_seconds):
            subprocess.run(["dpkg", f"--root={root}", "--install", tmp_path / "sample-configured.deb"], check=True)
            fcntl.lockf(lock, fcntl.LOCK_UN)

        monkeypatch.setattr(packages.time, "sleep", holder_finishes)
        packages.install(["sample-plain"], Deadline(120), claimed.update)
    assert packages.installed(Deadline(60)) == set(NAMES)
    assert claimed == {"sample-plain", "sample-held"}


def test_a_held_dependency_is_named(root, repository):
    (root / "var/lib/dpkg/status").write_text(
        "Package: sample-held\nStatus: hold ok not-installed\nArchitecture: all\n"
    )
    with pytest.raises(SlipwayError, match="`apt-mark unhold` ends: sample-held"):
        packages.install(["sample-plain"], Deadline(120), print)


def test_a_package_that_one_of_the_operators_needs_stays_with_what_it_needs(root, repository, tmp_path):
    source = tmp_path / "own"
    (source / "DEBIAN").mkdir(mode=0o755, parents=True)
    control = "Package: own\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\nDepends: sample-plain\n"
    (source / "DEBIAN/control").write_text(control)
    for folder in (source, tmp_path / "sample-plain"):
        with open(folder / "DEBIAN/control", "a") as file:
            file.write("" if folder == source else "Depends: sample-held\n")
        subprocess.run(["dpkg-deb", "--build", folder], check=True)
    subprocess.run(["dpkg", f"--root={root}", "--install", *tmp_path.glob("*.deb")], check=True)
    assert packages.remove(NAMES, Deadline(120)).endswith("sample-held, sample-plain, needed by own.")
    listing = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Abbrev}"]
    # Nor is any marked for removal, which apt would carry out later.
    assert subprocess.check_output(listing, text=True) == "own ii sample-held ii sample-plain ii "


@pytest.fixture
def needs(root, repository, tmp_path, monkeypatch):
    """Of three components. A package makes the folder that the second fills."""
    use_empty_state(tmp_path, monkeypatch)
    return [
        Component("first", packages=("sample-configured",), displaces=()),
        Component("second", packages=("sample-plain", "sample-configured"), displaces=(), data=(str(root / "etc/x"),)),
        Component("third", packages=("sample-plain",), displaces=()),
    ]


def shares():
    return {name: entry.packages for name, entry in ledger.load_all().items()}


def test_one_transaction_leaves_each_component_what_its_own_would_have(root, needs):
    assert len(provisions.provide(provisions.needs_of(needs), Deadline(120))) == 2
    assert (root / "var/log/apt/history.log").read_text().count("Start-Date") == 1
    assert shares() == {"packages-for-first": NAMES[:1], "packages-for-second": NAMES[1:]}
    assert provisions.provide(provisions.needs_of(needs), Deadline(120)) == []
    (root / "etc/x").mkdir()
    reconciler = Reconciler(Deadline(120))
    reconciler.ensure(needs)
    assert shares() == {"first": NAMES[:1], "second": NAMES[1:], "third": []}
    assert ledger.load("second").data == {str(root / "etc/x"): None}
    reconciler.remove(["third", "second"])
    assert packages.installed(Deadline(60)) == {"sample-configured"}


def test_a_package_that_cannot_be_had_fails_only_its_own_component(needs):
    lacking = Component("fourth", packages=("sample-missing",), displaces=())
    assert provisions.provide(provisions.needs_of([*needs, lacking]), Deadline(120)) == []
    Reconciler(Deadline(120)).ensure(needs[:1])
    with pytest.raises(SlipwayError, match="cannot install sample-missing"):
        Reconciler(Deadline(120)).ensure([lacking])
    assert packages.installed(Deadline(60)) == {"sample-configured"}


def test_scripts_are_kept_from_systemd_unless_they_are_the_operators_or_finish_other_work(root, repository, tmp_path):
    def told(name):
        return (tmp_path / f"{name}.offline").read_text().strip()

    packages.install_together({"own": ["sample-held"]}, Deadline(120), print)
    assert told("sample-held") == "1"
    packages.install(["sample-plain"], Deadline(120), print)
    assert told("sample-plain") == ""
    subprocess.run(["dpkg", f"--root={root}", "--unpack", tmp_path / "sample-held.deb"], check=True)
    packages.install_together({"own": ["sample-configured"]}, Deadline(120), print)
    assert told("sample-held") == ""
