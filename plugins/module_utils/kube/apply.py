"""Make the cluster hold a named set of objects, and no longer what has left it."""

from __future__ import annotations

import re
import time
from typing import Any

from ..entry import Call
from ..errors import SlipwayError
from .changes import Changes, essence
from .client import Client
from .discovery import Discovery, Resource
from .objects import CRD, NAMESPACE, Json, Ref, applicable, check, flatten, is_awaited, stage
from .ownership import field_manager, marked
from .pruning import departed, drop_selected_endpoints, prune
from .record import Record
from .refusals import ApiError
from .waiting import await_gone, await_ready

# How long a workload of the set may take to register a kind that the set uses but does not define.
OPERATOR_SECONDS = 120
_SET_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


def reconcile_set(
    call: Call, name: str, objects: list[Json], *, wait: bool = True, prune_protected: bool = False
) -> Json:
    """Returns a module result with `changed`, `changes`, `spared`, `warnings` and, when asked for, `diff`."""
    if not _SET_NAME.fullmatch(name):
        raise SlipwayError(f"The set name '{name}' must be at most 63 lower-case letters, digits and inner hyphens.")
    bodies = list(flatten(objects))
    for position, body in enumerate(bodies, 1):
        try:
            check(body)
        except SlipwayError as error:
            raise SlipwayError(f"Object {position} of the set {name}: {error}.") from None

    client, changes = Client(call), Changes(call.diff_mode)
    record = Record(client, name)
    recorded = record.members
    applier = _Applier(client, changes, name, bodies)
    wanted = list(applier.members)
    leaving = departed(recorded, wanted)
    # Recorded before anything is made, so that a killed run leaves nothing unlisted.
    record.save([*wanted, *reversed(leaving)])

    live = applier.apply_all()
    if wait and not client.dry_run:
        await_ready(client, {path: body for path, body in live.items() if is_awaited(body)}, f"the set {name}")
    for body in live.values():
        drop_selected_endpoints(client, changes, body, wanted)
    spared = prune(client, changes, name, leaving, kept_uids=applier.uids, wait=wait, prune_protected=prune_protected)

    record.save([*wanted, *spared])
    if not changes.lines and {*wanted, *spared} != set(recorded):
        changes.note("update", f"the record of the set {name}")
    return changes.result(spared=[str(ref) for ref in spared])


class _Applier:
    def __init__(self, client: Client, changes: Changes, set_name: str, bodies: list[Json]) -> None:
        self._client = client
        self._changes = changes
        self._set_name = set_name
        self._discovery = Discovery(client)
        self._definitions = {_defined_type(body): body for body in bodies if Ref.of(body).type == CRD}
        self._has_workloads = any(Ref.of(body).group in ("apps", "batch") for body in bodies)
        self._changed: set[Ref] = set()
        self.uids: set[str] = set()
        self.members: dict[Ref, Json] = {}
        for given in sorted(bodies, key=lambda body: stage(Ref.of(body))):
            body = applicable(given, self._namespace(Ref.of(given)))
            if self.members.setdefault(Ref.of(body), body) != body:
                raise SlipwayError(f"{Ref.of(body)} is in the set {set_name} twice, with different content.")

    def apply_all(self) -> dict[str, Json]:
        """Returns the objects as the server has them, by path."""
        live: dict[str, Json] = {}
        for definitions_only in (True, False):
            for ref, body in self.members.items():
                if (ref.type in (NAMESPACE, CRD)) == definitions_only:
                    live.update(self._apply(ref, body))
            if definitions_only and not self._client.dry_run:
                await_ready(self._client, live, "the custom resource definitions")
        return live

    def _namespace(self, ref: Ref) -> str:
        if ref.type in self._definitions:
            spec = self._definitions[ref.type]["spec"]
            if ref.version not in _served_versions(spec):
                raise SlipwayError(f"{ref} is {ref.api_version}, a version that its definition does not serve.")
            namespaced = spec.get("scope") != "Cluster"
        elif resource := self._discovery.find(ref):
            namespaced = resource.namespaced
        elif self._has_workloads and "." in ref.group and not self._discovery.find_in_any_version(ref):
            namespaced = True
        else:
            raise _unserved(ref)
        return (ref.namespace or "default") if namespaced else ""

    def _await_resource(self, ref: Ref) -> Resource:
        give_up = time.monotonic() + OPERATOR_SECONDS

        def obstacle() -> str | None:
            if self._discovery.find(ref, fresh=True):
                return None
            return "the API does not serve it" if time.monotonic() < give_up else None

        self._client.wait(f"the kind {ref.kind} in {ref.api_version}", obstacle)
        resource = self._discovery.find(ref)
        if resource is None:
            raise _unserved(ref)
        return resource

    def _apply(self, ref: Ref, body: Json) -> dict[str, Json]:
        client = self._client
        resource = self._discovery.find(ref)
        if resource is None and client.dry_run:
            if ref.type not in self._definitions:
                self._changes.warnings.append(f"{ref} needs a workload of the set to register its kind.")
            self._note(ref, None, body)
            return {}
        resource = resource or self._await_resource(ref)
        if not resource.namespaced:
            body = applicable(body, "")
        path = resource.path(ref)
        before = client.get(path, f"reading {ref}")
        if before and before["metadata"].get("deletionTimestamp"):
            if not client.dry_run:
                await_gone(client, path, before)
            before = None
        if before:
            self.uids.add(before["metadata"]["uid"])
        body = marked(body, self._set_name, before)
        try:
            after = client.apply(path, body, field_manager(self._set_name), f"applying {ref}")
        except ApiError as error:
            if not (client.dry_run and self._lacks_earlier_change(ref, error)):
                raise _with_way_out(error) from None
            self._note(ref, before, body)
            return {}
        self.uids.add(after["metadata"]["uid"])
        if before is None or essence(before) != essence(after):
            self._note(ref, before, after)
        return {path: after}

    def _note(self, ref: Ref, before: Json | None, after: Json) -> None:
        self._changed.add(ref)
        self._changes.note_object("update" if before else "create", ref, before, after)

    def _lacks_earlier_change(self, ref: Ref, error: ApiError) -> bool:
        """Whether a dry run may have failed only because the dry runs before it left nothing behind."""
        if ref.type in self._definitions and Ref.of(applicable(self._definitions[ref.type], "")) in self._changed:
            return True
        if error.status == 404:
            return Ref(*NAMESPACE, "", ref.namespace, "v1") in self._changed
        # Admission looks up a pod's service account, priority class and runtime class.
        return error.status == 403 and any(each.name in error.cause for each in self._changed if stage(each) == 2)


def _defined_type(definition: Json) -> tuple[str, str]:
    try:
        return str(definition["spec"]["group"]), str(definition["spec"]["names"]["kind"])
    except (KeyError, TypeError):
        raise SlipwayError(f"{Ref.of(definition)} lacks spec.group or spec.names.kind.") from None


def _served_versions(spec: Json) -> list[Any]:
    versions = spec["versions"] if isinstance(spec.get("versions"), list) else []
    return [each.get("name") for each in versions if isinstance(each, dict) and each.get("served")]


def _unserved(ref: Ref) -> SlipwayError:
    return SlipwayError(
        f"{ref}: the cluster serves no kind {ref.kind} in {ref.api_version}. "
        "Correct the kind or apiVersion, or add its CustomResourceDefinition."
    )


def _with_way_out(error: ApiError) -> SlipwayError:
    if error.status == 422 and re.search("immutable|may not change|cannot change", error.cause):
        return SlipwayError(f"{error}. Delete the object or give it a new name, and run again.")
    return error
