"""Changing who and where this process is: root through sudo, and the lab's network."""

import filecmp
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from labkit.layout import Lab
from labkit.shell import LabError

ADMIN_PATH = "/usr/local/sbin:/usr/sbin:/sbin"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")


def environment_for_run(lab: Lab, inherited: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in inherited.items()
        if name != "PYTHONDONTWRITEBYTECODE" and name.lower() not in PROXY_VARIABLES
    }
    return {
        "ANSIBLE_FORKS": "10",
        **kept,
        "PATH": f"{lab.clone}/.venv/bin:{lab.programs}:{inherited.get('PATH', os.defpath)}:{ADMIN_PATH}",
        "ANSIBLE_INVENTORY": str(lab.inventory),
        "KUBECONFIG": str(lab.output / "admin.conf"),
    }


def run(lab: Lab, command: list[str]) -> NoReturn:
    installed = lab.clone / ".venv/installed.lock"
    current = installed.exists() and filecmp.cmp(installed, lab.clone / "requirements-dev.lock", shallow=False)
    if not current and subprocess.call([lab.clone / "tools/setup"], stdin=subprocess.DEVNULL) != 0:
        raise LabError("tools/setup could not make .venv")
    enter(lab, command, environment_for_run(lab, os.environ))


def enter(lab: Lab, command: list[str], environment: dict[str, str]) -> NoReturn:
    """Become the command, as the same user, on the lab's network."""
    if lab.namespace.samefile("/proc/self/ns/net"):
        _become(["env", *command], environment)
    # Unlike `ip netns exec`, this keeps the machine's mounts, so the command can itself control hosts.
    nsenter = ["nsenter", f"--net={lab.namespace}"]
    if os.geteuid() == 0:
        _become([*nsenter, *command], environment)
    as_user = ["setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--init-groups"]
    allow_nft = ["--inh-caps=+net_admin", "--ambient-caps=+net_admin"]
    reset_by_sudo = [f"{name}={environment[name]}" for name in ("PATH", "HOME") if name in environment]
    _become([*_sudo(environment), *nsenter, *as_user, *allow_nft, "env", *reset_by_sudo, *command], environment)


def become_root(this_command: list[str]) -> None:
    """Return as root, if need be in a new process."""
    os.umask(0o022)
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{ADMIN_PATH}"
    if os.geteuid() == 0:
        return
    # Made now, so that it belongs to the user.
    cache_home().mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "HOME"}
    settings = [f"PATH={environment['PATH']}", f"XDG_CACHE_HOME={cache_home()}"]
    _become([*_sudo(environment), "env", *settings, *this_command], environment)


def cache_home() -> Path:
    configured = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return configured if configured.is_absolute() else Path.home() / ".cache"


def give_to_caller(folder: Path) -> None:
    """Hand a tree to the user who called sudo, if one did."""
    owner = int(os.environ.get("SUDO_UID", "0")), int(os.environ.get("SUDO_GID", "0"))
    for path in (folder, *folder.rglob("*")):
        os.chown(path, *owner, follow_symlinks=False)


def _sudo(environment: Mapping[str, str]) -> list[str]:
    if not shutil.which("sudo"):
        raise LabError("the lab needs root, and sudo is not installed")
    names = [name for name in environment if name.isidentifier() and name != "PATH" and not name.startswith("SUDO_")]
    return ["sudo", f"--preserve-env={','.join(names)}"]


def _become(command: list[str], environment: Mapping[str, str]) -> NoReturn:
    # Python ignores these signals, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)
