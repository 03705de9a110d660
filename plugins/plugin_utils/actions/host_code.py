"""The code that hosts run, as the module `step` takes it. The first task of a run that needs it works it out."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from pathlib import Path, PurePath

from ..run.run_state import RunState

PLUGINS = Path(__file__).parents[2]
PACKAGE = PurePath("ansible_collections/slipway/k8s/plugins")


def digest(state: RunState) -> str:
    return state.once(lambda: _digest(_sources()), "code/digest")


def archive(state: RunState) -> dict[str, str]:
    """With its own digest, since the collection may have been updated during the run."""
    return state.once(_archive, "code/archive")


def _sources() -> dict[PurePath, bytes]:
    paths = sorted([*PLUGINS.glob("module_utils/**/*.py"), *PLUGINS.glob("modules/*.py")])
    return {PACKAGE / path.relative_to(PLUGINS): path.read_bytes() for path in paths}


def _digest(sources: dict[PurePath, bytes]) -> str:
    return hashlib.sha256(b"\0".join(bytes(path) + b"\0" + text for path, text in sources.items())).hexdigest()


def _archive() -> dict[str, str]:
    sources, packed = _sources(), io.BytesIO()
    # With these, Python takes no part of a package from an Ansible that is installed on the host.
    packages = {folder / "__init__.py": b"" for path in sources for folder in path.parents if folder.name}
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as out:
        for path, text in {**packages, **sources}.items():
            out.writestr(str(path), text)
    return {"digest": _digest(sources), "code": base64.b64encode(packed.getvalue()).decode()}
