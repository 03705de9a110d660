"""The steps of `adopt` on a host, around those that install its components."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ...entry import Call
from ...errors import SlipwayError
from ...host.records import adoption
from ...host.system import kernel
from ...host.system.lock import host_lock
from . import committing, leaving, members, returning

DONE = {"changed": True}


def begin(call: Call) -> dict[str, Any]:
    """The gate comes now too, so that a cluster that cannot spare the host finds it untouched."""
    params = call.params
    with host_lock(call.deadline):
        if kernel.boot_id() != params["boot_id"] or adoption.load():
            raise SlipwayError("The host has rebooted or changed since it was read, or is another machine. Run again.")
        members.await_own(params["reading"], params["address"], params["members"], call.deadline)
        members.await_spared(params["reading"], params["address"], params["members"], call.deadline)
        leaving.begin(params["reading"], params["node_name"], params["address"], call.deadline)
    return DONE


def stop_members(call: Call) -> dict[str, Any]:
    with _record(call) as record:
        members.await_spared(record["reading"], record["address"], call.params["members"], call.deadline)
        leaving.stop_members(record["reading"], record["address"], call.deadline)
    return DONE


def stop_node(call: Call) -> dict[str, Any]:
    with _record(call) as record:
        leaving.stop_node(record["reading"], record["node_name"], call.deadline)
    return DONE


def arrive(call: Call) -> dict[str, Any]:
    with _record(call) as record:
        adoption.save({**record, "stage": adoption.MOVED})
    return DONE


def put_back(call: Call) -> dict[str, Any]:
    params = call.params
    with host_lock(call.deadline):
        if (record := adoption.load()) is None:
            return {"changed": False}
        if record["stage"] == adoption.COMMITTED:
            raise SlipwayError("All hosts have moved meanwhile, so there is no way back.")
        # One that is on its way must not be left so, whatever the others are like.
        if record["stage"] == adoption.MOVED:
            returning.require_images(record["reading"], call.deadline)
            members.await_spared(record["reading"], record["address"], params["members"], call.deadline, True)
        tolerated = returning.swap(record, call.deadline)
        if not params["cluster_is_down"]:
            tolerated += returning.settle(record, params["members"], call.deadline)
    return {**DONE, "ignored_errors": tolerated}


def commit(call: Call) -> dict[str, Any]:
    with _record(call) as record:
        committing.commit(record, call.params["is_server"], call.deadline)
    return DONE


def close(call: Call) -> dict[str, Any]:
    with host_lock(call.deadline):
        adoption.forget()
    return DONE


@contextlib.contextmanager
def _record(call: Call) -> Iterator[dict[str, Any]]:
    with host_lock(call.deadline):
        if (record := adoption.load()) is None:
            raise SlipwayError(f"{adoption.PATH} is gone or damaged, so it is not known what this host was like.")
        yield record
