"""Owners of files, written as for chown: `user` or `user:group`, each a name or a number. Empty is root."""

from __future__ import annotations

import contextlib
import grp
import pwd

from ...errors import SlipwayError


def ids(owner: str) -> tuple[int, int]:
    """A user alone has that user's own group, and a number alone the group of that number."""
    user, _colon, group = (owner or "0:0").partition(":")
    try:
        uid, own_gid = (int(user), int(user)) if user.isdecimal() else pwd.getpwnam(user)[2:4]
        return uid, int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid if group else own_gid
    except KeyError:
        raise SlipwayError(f"This host has no such user or group as in `{owner}`.") from None


def exists(owner: str) -> bool:
    with contextlib.suppress(SlipwayError):
        return bool(ids(owner))
    return False


def spellings(uid: int, gid: int) -> list[str]:
    """Every way to write this owner. None for root."""
    if (uid, gid) == (0, 0):
        return []
    users, groups = [str(uid)], [str(gid)]
    with contextlib.suppress(KeyError):
        users.append(pwd.getpwuid(uid).pw_name)
    with contextlib.suppress(KeyError):
        groups.append(grp.getgrgid(gid).gr_name)
    alone = [user for user in users if ids(user) == (uid, gid)]
    return [*alone, *(f"{user}:{group}" for user in users for group in groups)]
