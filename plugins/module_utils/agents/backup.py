"""Makes a backup on a control-plane host: for the timer, before an upgrade, and on request."""

from __future__ import annotations

import base64
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import archive, sealing, tls

# Its time is that of the last backup that succeeded.
LAST = ".last"
SILENCE_SECONDS = 30


def make(source: dict[str, Any], kind: str, passphrase: str, seconds: float) -> Path:
    folder = Path(source["folder"])
    folder.mkdir(mode=0o700, exist_ok=True)
    record = json.loads(Path(source["record"]).read_text())
    target = folder / f"{kind}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.tar.gz{'.enc' * bool(passphrase)}"
    manifest = {"created": time.time(), "cluster": record, "versions": source["versions"]}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        snapshot, draft = f"{scratch}/snapshot", f"{scratch}/archive"
        _snapshot(source["etcd_endpoints"], source["etcd_credentials"], snapshot, time.monotonic() + seconds)
        archive.write(draft, manifest, snapshot, {path: Path(path).read_bytes() for path in source["key_paths"]})
        archive.read(draft)
        if passphrase:
            sealing.seal(draft, draft := f"{scratch}/sealed", passphrase)
        os.chmod(draft, 0o600)
        os.replace(draft, target)
    return target


def finish(made: Path, kind: str, keep: int) -> None:
    (made.parent / LAST).touch()
    thin_out(made.parent, kind, keep)


def thin_out(folder: Path, kind: str, keep: int) -> None:
    for path in sorted(folder.glob(f"{kind}-*.tar.gz*"), reverse=True)[keep:]:
        path.unlink()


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
    passphrase = Path(settings["passphrase"]).read_text(encoding="utf-8") if settings["passphrase"] else ""
    try:
        made = make(settings["source"], "scheduled", passphrase, 3600)
        thin_out(made.parent, "scheduled", settings["keep"])
        if settings["command"]:
            subprocess.run([*settings["command"], str(made)], stdin=subprocess.DEVNULL, timeout=3600, check=True)
    except (OSError, archive.Unusable, subprocess.SubprocessError) as error:
        sys.exit(f"The backup failed: {error}")
    finish(made, "scheduled", settings["keep"])
    print(f"Made {made}")
