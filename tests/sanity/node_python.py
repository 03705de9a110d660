"""What `make node-check` runs on the hosts' oldest Python, besides unit tests."""

import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = "ansible_collections.slipway.k8s.plugins"
ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / "plugins"
FILES = sorted(path for folder in ("modules", "module_utils") for path in (PLUGINS / folder).rglob("*.py"))
NAMES = {".".join(path.relative_to(PLUGINS).with_suffix("").parts): path for path in FILES}
MODULES = [name for name, path in NAMES.items() if name.startswith("modules.") and "run_module" in path.read_text()]


def test_this_is_the_oldest_python_of_a_host():
    assert sys.version_info[:2] == (3, 9)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_loads(name):
    assert Path(importlib.import_module(f"{PACKAGE}.{name}").__file__).samefile(NAMES[name])


@pytest.mark.parametrize("name", MODULES)
def test_a_module_starts_with_the_standard_library_alone(name):
    """It gets as far as refusing its options, and so does no work."""
    # Ansible's stand-in is a folder of its own on the path, so -S hides only the tests' libraries.
    ansible = Path(importlib.util.find_spec("ansible").origin).parents[1]
    run = subprocess.run(
        [sys.executable, "-S", "-m", f"{PACKAGE}.{name}"],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": {"no_such_option": 1}}),
        env={"PYTHONPATH": f"{ROOT / 'collections'}:{ansible}"},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert run.stderr == ""
    assert re.search("Unsupported parameters|missing", json.loads(run.stdout)["msg"])


def test_the_module_of_the_steps_starts_too():
    source = NAMES["modules.step"].read_text().replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", '{"digest": "none"}')
    printed = subprocess.check_output([sys.executable, "-S"], input=source, text=True, timeout=60)
    assert json.loads(printed) == {"answer": "null", "lacks_code": True}
