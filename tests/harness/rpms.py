"""Debian roots with the real dnf or dnf5, which stand in for hosts of the RPM family, and packages for them."""

import json
import platform
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ansible
from labkit import debian, machine
from labkit.cache import cached
from labkit.shell import call

from harness.lab import ROOT

TOOLS = ("python3", "rpm", "createrepo-c", "gpg", "gpg-agent")
ROOTS = {"dnf": ("trixie", (*TOOLS, "dnf")), "dnf5": ("testing", (*TOOLS, "dnf5"))}
# Its mounts and processes end with these namespaces, however it ends.
APART = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc")
ENTER = """
set -e; cd "$1"
mount -t overlay -o lowerdir=base,upperdir=upper,workdir=work overlay root
plugins=root/opt/ansible_collections/slipway/k8s/plugins
mkdir -p $plugins root/opt/ansible
mount --bind -o ro "$2" $plugins; mount --bind -o ro "$3" root/opt/ansible
mount --bind shared root/srv; mount -t proc -o ro proc root/proc
exec env --ignore-environment HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot root sh -ec "$4"
"""
BUILD = """
cd /srv; mkdir out
make() {
    kind=$1; shift
    for spec in $(find $kind -name '*.spec'); do
        rpmbuild -bb --quiet "$@" -D '_rpmdir /srv/out' -D '__os_install_post %nil' $spec \
            -D '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm'
    done
}
make signed; make foreign --target i686
gpg --batch --passphrase '' --quick-generate-key packager rsa2048 sign never
gpg --armor --export > out/key
rpmsign --addsign -D '_gpg_name packager' -D '__gpg /usr/bin/gpg' out/*.rpm
make unsigned
createrepo_c out
gpg --armor --detach-sign out/repodata/repomd.xml
"""


def root_with(tool: str) -> Path:
    release, packages = ROOTS[tool]
    build = partial(debian.bootstrap, release=release, packages=packages)
    return cached(tool, ("minbase", release, machine.architecture(), packages), build) / "root"


@dataclass
class Machine:
    """A writable copy of a root. It has no systemd, so only what needs no unit can run on it."""

    tool: str
    folder: Path
    kernel: str = platform.release()

    def __post_init__(self):
        for name in ("upper", "work", "root", "shared"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "base").symlink_to(root_with(self.tool))
        self.shared = self.folder / "shared"
        shutil.copy(Path(__file__).with_name("in_root.py"), self.shared)

    def sh(self, script, stdin=""):
        command = [
            *APART,
            "sh",
            "-c",
            ENTER,
            "sh",
            self.folder,
            ROOT / "plugins",
            Path(ansible.__file__).parent,
            script,
        ]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=900, check=False)
        assert not done.returncode, f"{script}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout.strip()

    def call(self, function, check_mode=False, meanwhile="", **params):
        """The result of a function in `module_utils`, or its failure."""
        request = {"function": function, "params": params, "check_mode": check_mode, "kernel": self.kernel}
        return json.loads(self.sh(f"{meanwhile}\nPYTHONPATH=/opt python3 -B /srv/in_root.py", json.dumps(request)))

    def packages(self):
        return set(self.sh("rpm --query --all --queryformat '%{NAME}-%{VERSION}\n' | grep -v ^gpg-pubkey").split())


def spec(name, version="1", *lines, release="1", files=()):
    """Of a package with empty files."""
    paths = [each.split()[-1] for each in files]
    making = [f"install -D -m644 /dev/null %{{buildroot}}{path}" for path in paths]
    head = [
        f"Name: {name}",
        f"Version: {version}",
        f"Release: {release}",
        "Summary: x",
        "License: x",
        "AutoReqProv: no",
    ]
    return "\n".join([*head, *lines, "%description", "%install", *making, "%files", *files, ""])


def repository(name, specs, unsigned=(), foreign=(), sources=()):
    """A folder with signed packages, their index and their key. `foreign` are also built for another architecture."""

    def build(folder):
        with tempfile.TemporaryDirectory() as scratch:
            builder = Machine("dnf", Path(scratch))
            for kind, texts in {"signed": specs, "unsigned": unsigned, "foreign": foreign}.items():
                (builder.shared / kind).mkdir()
                for number, text in enumerate(texts):
                    (builder.shared / kind / f"{number}.spec").write_text(text)
            for source in sources:
                shutil.copy(source, builder.shared)
            builder.sh(BUILD)
            shutil.copytree(builder.shared / "out", folder, dirs_exist_ok=True)

    return cached(name, (specs, unsigned, foreign, sources, BUILD, machine.architecture()), build)


def debs_for(root, *packages):
    """A folder with the Debian packages that a root lacks of these."""

    def build(folder):
        with tempfile.TemporaryDirectory() as state:
            settings = {
                "Etc::SourceList": root / "etc/apt/sources.list",
                "Etc::SourceParts": "-",
                "State::status": root / "var/lib/dpkg/status",
                "State::Lists": state,
                "Cache": state,
                "Cache::archives": folder,
            }
            apt = ["apt-get", "-oAPT::Sandbox::User=root", *(f"-oDir::{key}={path}" for key, path in settings.items())]
            call(*apt, "update", timeout=600)
            call(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages, timeout=900)

    return cached("debs", (root, packages), build)
