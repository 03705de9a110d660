"""What `slipway_fleet_operation` can run on a cluster, and what each such run is given."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...settings.fleet import FleetSettings
from ..sources.documents import Tagged
from ..sources.records import Record
from . import providers
from .credentials import PASSPHRASE_VARIABLE
from .means import Means
from .variables import CONFIRMED, Variables

NAMES = providers.OPERATIONS


def why_not(name: str, record: Record, settings: FleetSettings) -> str:
    try:
        is_known = name in providers.named(record.provider, settings).more
    except SlipwayError as error:
        return str(error)
    return "" if is_known else f"the provider {record.provider} has no playbook for {name}"


def fingerprint(name: str, means: Means) -> str:
    """Of what the pass itself gives the operation, so that another task file is another piece of work."""
    tasks = means.credentials.handed.get("slipway_maintain_tasks") if name == "maintain" else ""
    try:
        return hashlib.sha256(Path(tasks).read_bytes()).hexdigest()[:12] if tasks else ""
    except OSError as error:
        raise SlipwayError(f"slipway_maintain_tasks: {tasks}: {error.strerror}.") from None


def defaults(name: str, means: Means) -> Variables:
    """What the channel and the cluster may override."""
    handed = means.credentials.handed
    if name != "backup":
        return {}
    given: Variables = {key: handed[key] for key in ("slipway_backup_plaintext",) if key in handed}
    if handed.get("slipway_backup_passphrase"):
        given["slipway_backup_passphrase"] = f"{{{{ lookup('ansible.builtin.env', '{PASSPHRASE_VARIABLE}') }}}}"
    return given


def variables(name: str, means: Means, cluster: str) -> Variables:
    """What they may not."""
    handed = means.credentials.handed
    if name == "backup":
        # A cluster's own slipway_backup_file may be the archive that it was restored from.
        given = handed.get("slipway_backup_file")
        folder = Path(given, cluster) if given else means.store.folder(cluster) / "backups"
        if given and not Path(given).is_dir():
            raise SlipwayError(f"slipway_backup_file is {given}, but for a fleet it must be a folder that exists.")
        folder.mkdir(mode=0o700, exist_ok=True)
        return {"slipway_backup_file": Tagged("!unsafe", str(folder))}
    if name == "maintain":
        own: Variables = {
            key: handed[key] for key in ("slipway_maintain_timeout", "slipway_maintain_anew") if key in handed
        }
        if tasks := handed.get("slipway_maintain_tasks"):
            own["slipway_maintain_tasks"] = Tagged("!unsafe", tasks)
        return {**own, "slipway_nodes": "all"}
    # Naming the rotation and the clusters is the confirmation.
    return dict(CONFIRMED) if name in NAMES else {}
