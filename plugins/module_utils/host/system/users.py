"""The system users that units run as."""

from __future__ import annotations

import grp
import os
import pwd

from ...deadline import Deadline
from . import process

GROUP = "group:"


def find(user: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(user)
    except KeyError:
        return None


def _has_group(name: str) -> bool:
    try:
        grp.getgrnam(name)
    except KeyError:
        return False
    return True


def lacking(user: str) -> list[str]:
    """What `create` would make: the user, and its group. A user that exists is taken as it is."""
    return [] if not user or find(user) else [user, *[GROUP + user] * (not _has_group(user))]


def create(user: str, deadline: Deadline) -> None:
    if not _has_group(user):
        process.run(["groupadd", "--system", user], deadline)
    shell = next(filter(os.path.exists, ("/usr/sbin/nologin", "/sbin/nologin")), "/bin/false")
    options = ["--system", "--gid", user, "--no-create-home", "--home-dir", "/nonexistent", "--shell", shell]
    process.run(["useradd", *options, user], deadline)


def remove(made: list[str], deadline: Deadline) -> list[str]:
    """Returns the errors that were tolerated."""
    errors = []
    for each in sorted(made, key=lambda each: each.startswith(GROUP)):
        name, is_group = each.removeprefix(GROUP), each.startswith(GROUP)
        if not (_has_group(name) if is_group else find(name)):
            continue
        keeps_group = not is_group and GROUP + name not in made and _has_group(name)
        number = grp.getgrnam(name).gr_gid if keeps_group else 0
        finished = process.attempt(["groupdel" if is_group else "userdel", name], deadline)
        if finished.status:
            errors.append(f"The {'group' if is_group else 'user'} {name} stays: {finished.output.strip()}")
        # userdel takes a group of the user's name with it, whoever made that.
        if keeps_group and not _has_group(name):
            process.run(["groupadd", "--gid", str(number), name], deadline)
    return errors


def may_pass(user: str, folder: str) -> bool:
    """Whether the user, who need not exist yet, can reach what is in the folder."""
    status, account = os.stat(folder), find(user)
    if account and status.st_uid == account.pw_uid:
        return bool(status.st_mode & 0o100)
    if account and status.st_gid in os.getgrouplist(user, account.pw_gid):
        return bool(status.st_mode & 0o010)
    return bool(status.st_mode & 0o001)
