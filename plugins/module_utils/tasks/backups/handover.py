"""Leaving a file where the controller can fetch it."""

from __future__ import annotations

import os
import shutil


def hand_over(path: str, target: str) -> None:
    """The target's folder is Ansible's temporary one, which only the login user can enter."""
    shutil.move(path, target)
    owner = os.stat(os.path.dirname(target))
    os.chmod(target, 0o600)
    os.chown(target, owner.st_uid, owner.st_gid)
