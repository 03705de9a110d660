"""Makes a backup on a control-plane host: for the timer, before an upgrade, and on request."""

from __future__ import annotations

import base64
import fcntl
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import archive, sealing, tls

# Its time is that of the last backup that succeeded.
LAST = ".last"
PARTIAL = ".partial-"
SILENCE_SECONDS = 30


def make(source: dict[str, Any], kind: str, passphrase: str, seconds: float) -> Path:
    """`source` may give the `cluster`'s record and some `keys` in place of this host's files."""
    folder = Path(source["folder"])
    folder.mkdir(mode=0o700, exist_ok=True)
    target = folder / f"{kind}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.tar.gz{'.enc' * bool(passphrase)}"
    record = source.get("cluster") or _record(source["record"])
    manifest = {"created": time.time(), "cluster": record, "versions": source["versions"]}
    keys = {path: source.get("keys", {}).get(path, "").encode() or _key(path) for path in source["key_paths"]}
    with _scratch(folder) as scratch:
        snapshot, draft = f"{scratch}/snapshot", f"{scratch}/archive"
        _snapshot(source["etcd_endpoints"], source["etcd_credentials"], snapshot, time.monotonic() + seconds)
        archive.write(draft, manifest, snapshot, keys)
        archive.read(draft)
        if passphrase:
            sealing.seal(draft, draft := f"{scratch}/sealed", passphrase)
        os.chmod(draft, 0o600)
        os.replace(draft, target)
    return target


def finish(made: Path, kind: str, keep: int) -> None:
    (made.parent / LAST).touch()
    thin_out(made, kind, keep)


def thin_out(made: Path, kind: str, keep: int) -> None:
    """The new one stays, even if the clock has gone back. So does any file that the operator has put beside them."""
    name = re.compile(rf"{kind}-\d{{8}}T\d{{6}}Z\.tar\.gz(\.enc)?")
    others = [path for path in made.parent.iterdir() if name.fullmatch(path.name) and path != made]
    for path in sorted(others, reverse=True)[max(0, keep - 1) :]:
        path.unlink()


@contextmanager
def _scratch(folder: Path) -> Iterator[str]:
    """A backup that was killed has left its own, with all in the clear."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(BlockingIOError):  # another is at work
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for stale in folder.glob(f"{PARTIAL}*"):
                shutil.rmtree(stale)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        with tempfile.TemporaryDirectory(dir=folder, prefix=PARTIAL) as scratch:
            yield scratch
    finally:
        os.close(descriptor)


# These two fail, since a backup that cannot be restored would push out one that can.
def _record(path: str) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads(Path(path).read_text()))
        if record.keys() >= {"id", "name", "fixed", "manages_etcd"}:
            return record
    raise OSError(f"{path} is missing or damaged. Run `site`.")


def _key(path: str) -> bytes:
    if not (os.path.isfile(path) and os.path.getsize(path)):
        raise OSError(f"{path} is missing or empty. Run `site`.")
    return Path(path).read_bytes()


def _snapshot(endpoints: list[str], credentials: list[str], target: str, end: float) -> None:
    context = tls.client_context(*credentials)
    complaints = []
    for endpoint in endpoints:
        try:
            link = http.client.HTTPSConnection(urlsplit(endpoint).netloc, timeout=SILENCE_SECONDS, context=context)
            with closing(link), open(target, "wb") as file:
                # A member that is cut off from the others would give an old state. This read needs a quorum.
                link.request("POST", "/v3/kv/range", '{"key": "AA==", "count_only": true}')
                if (answer := json.load(link.getresponse())).get("message"):
                    raise OSError(answer["message"])
                link.request("POST", "/v3/maintenance/snapshot", "{}")
                for line in link.getresponse():
                    if time.monotonic() > end:
                        raise TimeoutError("time ran out")
                    file.write(base64.b64decode(json.loads(line)["result"].get("blob", "")))
            return
        except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
            complaints.append(f"{endpoint}: {error!r}")
    raise OSError(f"No etcd member gave a snapshot: {'; '.join(complaints)}")


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    try:
        passphrase = _key(settings["passphrase"]).decode() if settings["passphrase"] else ""
        made = make(settings["source"], "scheduled", passphrase, 3600)
        thin_out(made, "scheduled", settings["keep"])
        if settings["command"]:
            subprocess.run([*settings["command"], str(made)], stdin=subprocess.DEVNULL, timeout=3600, check=True)
    except (OSError, archive.Unusable, subprocess.SubprocessError) as error:
        sys.exit(f"The backup failed: {error}")
    finish(made, "scheduled", settings["keep"])
    print(f"Made {made}")
