"""What the controller's Python must have, and the command that provides it.

This file must load on the outdated controllers that it turns away: Python 3.8, and any ansible-core.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import re
import shlex
import sys
import sysconfig

from ansible import release

PYTHON = (3, 11)
# As in requirements.txt: distribution -> (module, lowest version).
REQUIREMENTS = {
    # 2.16.0 can take text from a host for a template.
    "ansible-core": ("ansible", "2.16.1"),
    "ansible-runner": ("ansible_runner", "2.4"),
    "cryptography": ("cryptography", "42"),
    "Jinja2": ("jinja2", "3.1"),
    "kubernetes": ("kubernetes", "22.6"),
    "PyYAML": ("yaml", "6"),
}
# The others serve only the steps on the API, and the fleet.
ALWAYS_NEEDED = ("ansible-core", "cryptography", "Jinja2", "PyYAML")
NEW_ENVIRONMENT = "~/.venvs/slipway"


def unmet(*names: str) -> str:
    """One line that ends with the command to run, or nothing if these distributions will do."""
    shortfalls = [shortfall for shortfall in map(_shortfall, names) if shortfall]
    return f"Slipway needs {' and '.join(shortfalls)} on the controller. Run: {_remedy()}" if shortfalls else ""


def _shortfall(name: str) -> str:
    """Imports nothing: `kubernetes` alone takes a second."""
    module, lowest = REQUIREMENTS[name]
    if importlib.util.find_spec(module) is None:
        return f"{name} {lowest} or later (not installed)"
    try:
        found = release.__version__ if module == "ansible" else importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:  # put on the path by hand, so its version is unknown
        return ""
    return f"{name} {lowest} or later (found {found})" if _numbers(found) < _numbers(lowest) else ""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _remedy() -> str:
    """It installs all that is lacking, so that the next run does not stop at the next requirement."""
    wanted = {name: shlex.quote(f"{name}>={lowest}") for name, (_module, lowest) in REQUIREMENTS.items()}
    recent = sys.version_info >= PYTHON
    python = shlex.quote(sys.executable) if recent else "python{}.{}".format(*PYTHON)
    if recent and _pip_may_install():
        return f"{python} -m pip install {' '.join(wanted[name] for name in wanted if _shortfall(name))}"
    activate = f". {NEW_ENVIRONMENT}/bin/activate"
    return f"{python} -m venv {NEW_ENVIRONMENT} && {activate} && pip install {' '.join(wanted.values())}"


def _pip_may_install() -> bool:
    """Distributions keep pip out of their own Python (PEP 668)."""
    marker = os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    managed = sys.prefix == sys.base_prefix and os.path.exists(marker)
    return not managed and importlib.util.find_spec("pip") is not None
