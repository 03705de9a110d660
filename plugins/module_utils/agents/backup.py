"""Makes a backup on a host: for the timer, before an upgrade or a restore, and on request."""

from __future__ import annotations

import base64
import fcntl
import glob
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import archive, sealing, tls

SCHEDULED, REQUESTED = "scheduled", "requested"
BEFORE_UPGRADE, BEFORE_RESTORE, DURING_RESTORE = "before-upgrade", "before-restore", "during-restore"
BEFORE_ADOPTION = "before-adoption"
KINDS = (SCHEDULED, REQUESTED, BEFORE_ADOPTION, BEFORE_UPGRADE, BEFORE_RESTORE, DURING_RESTORE)
NAME = re.compile(rf"({'|'.join(KINDS)})-\d{{8}}T\d{{6}}Z\.tar\.gz(\.enc)?")
# Its time is that of the last backup that succeeded.
LAST = ".last"
# Why the last scheduled one failed. systemd forgets that at a boot.
FAILED = ".failed"
PARTIAL = ".partial-"
SILENCE_SECONDS = 30
# The timer makes up for a missed time as the host boots, when etcd may have no quorum yet.
BOOT_SECONDS = 600
# What stays free on etcd's disk for its logs, besides the room to defragment its database.
RESERVE = 256 << 20
ONE_SECRET = json.dumps(
    {
        "key": base64.b64encode(b"/registry/secrets/").decode(),
        "range_end": base64.b64encode(b"/registry/secrets0").decode(),
        "limit": 1,
    }
)
# As `rotate_keys` names a key. Such names sort by time.
ROTATED = rb"slipway-\d{14}"


class NoRoom(OSError):
    pass


class OldKeys(OSError):
    pass


def name_of(kind: str, moment: float, encrypted: bool) -> str:
    return f"{kind}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(moment))}.tar.gz{'.enc' * encrypted}"


def kind_of(name: str) -> str:
    """Nothing for a file that the operator has put beside the backups."""
    return found.group(1) if (found := NAME.fullmatch(name)) else ""


def make(source: dict[str, Any], name: str, passphrase: str, seconds: float) -> Path:
    """Of the running etcd."""

    def admit(size: int, secret: bytes = b"") -> None:
        _require_key_of(secret, source)
        # The snapshot and its archive lie side by side for a moment.
        require_room(source, 2 * size, size + RESERVE, may_thin=kind_of(name) == SCHEDULED)

    def snapshot(target: str) -> None:
        _snapshot(source["etcd_endpoints"], source["etcd_credentials"], target, time.monotonic() + seconds, admit)

    return pack(source, name, passphrase, snapshot)


def pack(source: dict[str, Any], name: str, passphrase: str, snapshot: Callable[[str], None], **more: Any) -> Path:
    """`source` may give the `cluster`'s record and some `keys` in place of this host's files."""
    folder = Path(source["folder"])
    record = source.get("cluster") or _record(source["record"])
    manifest = {"created": time.time(), "cluster": record, "versions": source["versions"], **more}
    manifest["kept"] = _kept(source["kept"])
    keys = {path: source.get("keys", {}).get(path, "").encode() or _key(path) for path in source["key_paths"]}
    with scratch_in(folder) as scratch:
        data, draft = f"{scratch}/snapshot", f"{scratch}/archive"
        snapshot(data)
        archive.write(draft, manifest, data, keys)
        os.unlink(data)
        with open(draft, "rb") as written:
            archive.read(written)
        if passphrase:
            sealing.seal(draft, draft := f"{scratch}/sealed", passphrase)
        return put(draft, folder / name)


def put(draft: str, target: Path) -> Path:
    os.chmod(draft, 0o600)
    os.replace(draft, target)
    # What it holds may be deleted next.
    descriptor = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    return target


def require_room(source: dict[str, Any], needed: int, reserve: int, may_thin: bool = False) -> None:
    """`reserve` must stay free, if the disk is etcd's. Older scheduled backups give way, where that is enough."""
    folder, data = Path(source["folder"]), Path(source["etcd_data"])
    is_shared = folder.stat().st_dev == next(filter(Path.is_dir, (data, *data.parents))).stat().st_dev
    needed += reserve * is_shared
    free = shutil.disk_usage(folder).free
    older = _of_kind(folder, SCHEDULED)[:-1] if may_thin else []
    if free + sum(path.stat().st_size for path in older) < needed:
        spare = ", with what must stay free for etcd" * bool(reserve and is_shared)
        raise NoRoom(f"{folder} has {free >> 20} MiB free and needs {(needed >> 20) + 1}{spare}. Make room.")
    for path in older:
        if free < needed:
            free += path.stat().st_size
            path.unlink()
            print(f"Deleted {path} to make room")


def thin_out(made: Path, keep: int) -> None:
    """The new one stays, even if the clock has gone back."""
    others = [path for path in _of_kind(made.parent, kind_of(made.name)) if path != made]
    for path in others[::-1][max(0, keep - 1) :]:
        path.unlink()


def _of_kind(folder: Path, kind: str) -> list[Path]:
    return sorted(path for path in folder.iterdir() if kind_of(path.name) == kind)


@contextmanager
def scratch_in(folder: Path) -> Iterator[str]:
    """A backup that was killed has left its own, with all in the clear."""
    folder.mkdir(mode=0o700, exist_ok=True)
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


def _kept(pattern: str) -> dict[str, Any]:
    """The settings that stay when their variables are unset. A damaged file must not cost the backup."""
    settings: dict[str, Any] = {}
    for path in sorted(glob.glob(pattern)):
        with suppress(OSError, ValueError, TypeError, KeyError):
            settings.update(json.loads(Path(path).read_text())["settings"])
    return settings


def _require_key_of(secret: bytes, source: dict[str, Any]) -> None:
    """A host that is back from a snapshot may have missed a rotation."""
    used = re.match(rb"k8s:enc:\w+:v1:(%b)" % ROTATED, secret)
    path = next((path for path in source["key_paths"] if path.endswith("/encryption-config.yaml")), "")
    if used and path:
        config = source.get("keys", {}).get(path, "").encode() or _key(path)
        if used[1] > max(re.findall(ROTATED, config), default=b""):
            raise OldKeys(f"{path} lacks the key that the Secrets are encrypted with. Run `site`.")


def _key(path: str) -> bytes:
    if not (os.path.isfile(path) and os.path.getsize(path)):
        raise OSError(f"{path} is missing or empty. Run `site`.")
    return Path(path).read_bytes()


def _snapshot(
    endpoints: list[str], credentials: list[str], target: str, end: float, admit: Callable[[int, bytes], None]
) -> None:
    context = tls.client_context(*credentials)
    complaints = []
    for endpoint in endpoints:
        try:
            link = http.client.HTTPSConnection(urlsplit(endpoint).netloc, timeout=SILENCE_SECONDS, context=context)
            with closing(link), open(target, "wb") as file:
                # A member that is cut off from the others would give an old state. This read needs a quorum.
                link.request("POST", "/v3/kv/range", ONE_SECRET)
                if (answer := json.load(link.getresponse())).get("message"):
                    raise OSError(answer["message"])
                link.request("POST", "/v3/maintenance/status", "{}")
                secret = b"".join(base64.b64decode(each["value"]) for each in answer.get("kvs", ()))
                admit(int(json.load(link.getresponse())["dbSize"]), secret)
                link.request("POST", "/v3/maintenance/snapshot", "{}")
                for line in link.getresponse():
                    if time.monotonic() > end:
                        raise TimeoutError("time ran out")
                    file.write(base64.b64decode(json.loads(line)["result"].get("blob", "")))
            return
        except (NoRoom, OldKeys):
            raise
        except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
            complaints.append(f"{endpoint}: {error!r}")
    raise ConnectionError(f"No etcd member gave a snapshot: {'; '.join(complaints)}")


def _scheduled(settings: dict[str, Any]) -> Path:
    passphrase = _key(settings["passphrase"]).decode() if settings["passphrase"] else ""
    while True:
        try:
            return make(settings["source"], name_of(SCHEDULED, time.time(), bool(passphrase)), passphrase, 3600)
        except ConnectionError:
            if time.monotonic() > BOOT_SECONDS:
                raise
            time.sleep(10)


def _hand_on(command: list[str], made: Path) -> None:
    """Its arguments may hold a password, so a failure does not repeat them."""
    try:
        status = subprocess.run([*command, str(made)], stdin=subprocess.DEVNULL, timeout=3600, check=False).returncode
    except subprocess.TimeoutExpired:
        raise OSError("slipway_backup_command did not end within an hour") from None
    if status:
        raise OSError(f"slipway_backup_command ended with status {status}")


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    folder = Path(settings["source"]["folder"])
    try:
        made = _scheduled(settings)
        thin_out(made, settings["keep"])
        if settings["command"]:
            _hand_on(settings["command"], made)
    except (OSError, archive.Unusable) as error:
        reason = f"{'the archive ' * isinstance(error, archive.Unusable)}{error}"
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / FAILED).write_text(reason)
        sys.exit(f"The backup failed: {reason}")
    (folder / FAILED).unlink(missing_ok=True)
    (folder / LAST).touch()
    print(f"Made {made}")
