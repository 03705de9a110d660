"""The service slipway-renewal, which keeps a host's certificates valid with no run. docs/renewal.md tells how."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import json
import os
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from ... import layout
from ...agents import alerts, revocations
from ...agents.api import FAILURES, Api, Refused
from ...deadline import Deadline
from ...errors import SlipwayError
from ..records import lease, state
from ..system import files, lock, systemd
from . import certificate, grants, issuing, leases, memory, replacing, signing
from .certificate import Certificate
from .leases import Busy
from .replacing import Holder, Undone
from .settings import DUE, LATE, Settings

TROUBLES = (*FAILURES, SlipwayError)
# Their programs ask for new ones by themselves.
ASKED_FOR = (
    *(layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE),
    *(layout.HUB_CLIENT_CERTIFICATE, layout.HUB_SERVING_CERTIFICATE),
)
# They ask with at least a tenth of the life left.
OVERDUE = 1 / 11
HOUR = 3600
# A host that is due waits for its own part of this time, so that not all nodes restart their programs at once.
SPREAD = 6 * HOUR


class Service:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._memory = settings, memory.load()
        self.interval = min(max(settings.life / 60, 3), 60)
        self._delay = min(settings.life / 50, SPREAD) * (0.1 + 0.9 * zlib.crc32(settings.name.encode()) / 2**32)
        self._waiting: Deadline | None = None
        self._left_pending: set[str] = set()
        # By the one that each is to replace.
        self._renewals: dict[Certificate, Certificate] = {}
        # Component -> when it may be tried again, and why not before.
        self._resting: dict[str, tuple[Deadline, Exception]] = {}
        self._next_signing = Deadline(0)
        self._troubles: list[Exception] = []
        self._is_late = False
        self._grace: Deadline | None = None
        self._last_told = ""
        # It may have been killed in its turn.
        self._has_turn = bool(settings.members)

    def one_pass(self) -> None:
        self._troubles = []
        with self._trying():
            if self._settings.enabled:
                self._work()
        self._conclude()

    @contextlib.contextmanager
    def _trying(self, doing: str = "") -> Iterator[None]:
        try:
            yield
        except SlipwayError as trouble:
            self._troubles.append(type(trouble)(f"{doing}: {trouble}") if doing else trouble)
        except FAILURES as error:
            self._troubles.append(SlipwayError(f"{doing or 'Renewing'}: {error}"))

    def _work(self) -> None:
        own = {path: held for path in self._settings.leaves if (held := _read(path))}
        due = {path: held for path, held in own.items() if self._left(held) < DUE}
        self._troubles += map(SlipwayError, self._worries(own, bool(due)))
        holders = replacing.holders_of(self._settings.leaves) if due or self._memory.begun else {}
        due = {path: due[path] for paths in holders.values() for path in paths if path in due}
        self._is_late = any(self._left(held) < LATE for held in due.values())
        self._waiting = (self._waiting or Deadline(self._delay)) if due else None
        if self._waiting and self._waiting.remaining() and not self._is_late:
            due = {}
        if not (due or self._memory.begun or self._settings.signs or self._has_turn):
            return
        self._require_no_run()
        if self._settings.signs:
            self._serve_others()
        self._memory.broken = [name for name in self._memory.broken if not Holder(name, []).is_healthy()]
        new = self._obtain(due)
        if new or self._memory.begun:
            self._put_in_place(holders, new, due)
        if self._memory.broken:
            names = ", ".join(self._memory.broken)
            self._troubles.append(Undone(f"{names} is unhealthy since its restart, so all members wait. Run `site`."))
            with contextlib.suppress(*TROUBLES):
                leases.take(self._api(), leases.TURN, self._settings.name)
        elif self._has_turn:
            with contextlib.suppress(*FAILURES):
                leases.release(self._api(), leases.TURN, self._settings.name)
                self._has_turn = False
        if self._settings.signs:
            with self._trying("Renewing the kubelet's certificate"):
                self._revive_kubelet()

    def _worries(self, own: dict[str, Certificate], is_due: bool) -> Iterator[str]:
        if early := [path for path, held in own.items() if time.time() < held.start]:
            yield f"By this host's clock, {early[0]} is not valid yet. Set the clock."
        if is_due and (lost := [path for path, has_copy in state.damaged().items() if not has_copy]):
            yield f"{lost[0]} cannot be read. Run `site`."
        for path in ASKED_FOR:
            if (held := _read(path)) and self._left(held) < OVERDUE:
                yield f"{path} lasts only until {certificate.day(held.end)}. See `kubectl get csr`, or run `site`."

    def _left(self, held: Certificate) -> float:
        return held.left(time.time(), self._settings.life)

    def _api(self) -> Api:
        """Anew each time, since its own certificate is renewed too."""
        files_of_it = layout.CA, self._settings.certificate, self._settings.key
        *others, last = (Api(server, *files_of_it) for server in self._settings.servers)
        for api in others:
            with contextlib.suppress(*FAILURES):
                api.call("GET", "/version")
                return api
        return last

    def _require_no_run(self) -> None:
        """Without the API, a control-plane host goes by its own record of the lease, and another has nothing to do."""
        local, run = lease.load(), ""
        if local and local["remaining"]:
            run = lease.describe(local)
        with contextlib.suppress(*FAILURES):
            run = run or leases.holder(self._api(), leases.RUN)
        if run:
            # It may mend what was in the way.
            self._resting.clear()
            raise Busy(f"A run holds the cluster's lease: {run}.")

    def _serve_others(self) -> None:
        own = issuing.own_deletions(self._settings).get(self._settings.name)
        if own and not own.certificates:
            raise SlipwayError("This host was deleted from the cluster, so it renews nothing.")
        with self._trying("Judging the kubelets' requests"):
            self._judge_requests()
        if not self._next_signing.remaining():
            with self._trying("Signing for the other hosts"):
                for done in issuing.Issuer(self._api(), self._settings).renew_grants():
                    print(done)
                self._next_signing = Deadline(min(self._settings.life / 60, HOUR / 6))

    def _judge_requests(self) -> None:
        for done in issuing.Issuer(self._api(), self._settings).judge_requests(self._left_pending):
            print(done)

    def _obtain(self, due: dict[str, Certificate]) -> dict[str, str]:
        known = self._renewals.items()
        self._renewals = {old: new for old, new in known if old in due.values() and self._left(new) > DUE}
        wanted = {path: old for path, old in due.items() if old not in self._renewals}
        # Those of a node must be on record if its name was once deleted, and so come by the grant there too.
        local = [path for path, old in wanted.items() if self._settings.signs and not revocations.is_a_nodes(old.pem)]
        # All at the same moment, so that they are due together again, and their program restarts once.
        now = time.time()
        for path in local:
            with self._trying(f"Renewing {path}"):
                self._renewals[due[path]] = signing.Signer().renew(due[path], now, self._settings.life)
        if fetched := [path for path in wanted if path not in local]:
            with self._trying("Fetching the renewed certificates"):
                grant = self._grant()
                for path in fetched:
                    with self._trying(f"Renewing {path}"):
                        self._renewals[due[path]] = _from_grant(grant, path, due[path])
        return {path: self._renewals[old].pem for path, old in due.items() if old in self._renewals}

    def _grant(self) -> grants.Grant:
        own = _read(self._settings.certificate)
        if own and own.end < time.time() and not self._settings.signs:
            raise SlipwayError(f"{self._settings.certificate} ended on {certificate.day(own.end)}. Run `site`.")
        grant = None
        try:
            grant = grants.read(self._api().call("GET", f"{grants.PATH}/{grants.object_name(self._settings.name)}"))
        except Refused as refusal:
            if refusal.status != 404:
                raise
        if grant is None:
            raise SlipwayError("The cluster has no record of this host's certificates. Run `site`.")
        return grant

    def _put_in_place(self, held: dict[str, list[str]], new: dict[str, str], due: dict[str, Certificate]) -> None:
        with self._alone():
            replacing.resume(self._memory)
            holders = [
                (Holder(name, paths), paths)
                for name, paths in held.items()
                if any(path in new or path in self._memory.begun for path in paths)
            ]
            # First all that need no restart or cannot wait for one, since the probes of the others use them.
            for holder, paths in holders:
                for path in (path for path in paths if _is_still(path, new, due)):
                    if not holder.has_loaded(path) or self._left(due[path]) < LATE:
                        replacing.replace(self._memory, path, new[path])
                        self._succeed(path)
        for holder, paths in holders:
            with self._trying(), self._alone():
                self._load(Holder(holder.name, paths), paths, {p: new[p] for p in paths if _is_still(p, new, due)})
            # Restarts take a while, and a kubelet may be waiting.
            if self._settings.signs and holder.name in self._settings.members:
                with contextlib.suppress(*TROUBLES):
                    self._require_no_run()
                    self._judge_requests()

    def _load(self, holder: Holder, paths: list[str], new: dict[str, str]) -> None:
        if new or any(holder.is_behind(path) for path in paths if path in self._memory.begun):
            rest, cause = self._resting.get(holder.name, (Deadline(0), Busy("")))
            if rest.remaining():
                raise cause
            if not any(map(holder.has_loaded, paths)):
                raise Busy(f"{holder.unit} has stopped.")
            self._restart(holder, new)
        if not holder.is_starting:
            self._memory.begun = {path: pair for path, pair in self._memory.begun.items() if path not in paths}

    def _restart(self, holder: Holder, new: dict[str, str]) -> None:
        gate, is_healthy = self._settings.members.get(holder.name, {}), holder.is_healthy()
        if gate and is_healthy and self._memory.broken:
            raise Busy(f"{holder.unit} waits for {self._memory.broken[0]}.")
        if gate:
            # One that serves nobody, and whose certificate could not wait, may be why the API does not answer.
            with contextlib.suppress(*(() if is_healthy or new else FAILURES)):
                leases.take(self._api(), leases.TURN, self._settings.name)
                self._has_turn = True
        try:
            holder.require_unchanged()
            print(f"{holder.unit} is to load its renewed certificates")
            holder.take_up(self._memory, gate, new, is_healthy)
        except SlipwayError as failure:
            seconds = min(self._settings.life / 30, 24 * HOUR if isinstance(failure, Undone) else HOUR / 6)
            self._resting[holder.name] = Deadline(seconds), failure
            if gate and is_healthy and not holder.is_healthy():
                self._memory.broken.append(holder.name)
            raise
        for path in new:
            self._succeed(path)
        print(f"{holder.unit} has loaded its renewed certificates")

    def _succeed(self, path: str) -> None:
        self._memory.renewed = time.time()
        print(f"renewed {path}")

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """A run's survey and its lease wait for this to end."""
        with open(lock.RENEWAL_PATH, "ab") as held:
            if not lock.takes(held.fileno(), fcntl.LOCK_EX):
                raise Busy("A run is looking at this host.")
            self._require_no_run()
            with lock.host_lock(Deadline(1)):
                try:
                    yield
                finally:
                    self._memory.save()

    def _revive_kubelet(self) -> None:
        """It needs a valid certificate to ask for the next, and this host can sign the one that has ended."""
        path = os.path.realpath(layout.KUBELET_CLIENT_CERTIFICATE)
        old = _read(path)
        if old is None or time.time() < old.end or old.common_name != revocations.NODE_USER + self._settings.name:
            return
        issuer, name = issuing.Issuer(self._api(), self._settings), self._settings.name
        if (entry := issuer.deletions()[1].get(name)) and not entry.admits(revocations.fingerprint(old.pem)):
            raise SlipwayError("It is revoked. Run `site`.")
        new = signing.Signer().renew(old, time.time(), self._settings.life)
        with self._alone():
            issuer.admit(name, [revocations.fingerprint(new.pem)], "K")
            # The file holds the key too.
            files.write(path, certificate.BLOCK.sub(new.pem, files.read_text(path), count=1), 0o600)
            if systemd.state("kubelet", Deadline(replacing.STEP_SECONDS)).active:
                systemd.restart("kubelet", Deadline(replacing.STEP_SECONDS))
            self._succeed(layout.KUBELET_CLIENT_CERTIFICATE)

    def _conclude(self) -> None:
        """What is in the way counts as a failure once it has lasted, since an API server may just be restarting."""
        faults = [each for each in self._troubles if not isinstance(each, Busy)]
        # Whatever it is that a late one waits for.
        counted = faults or (self._troubles if self._is_late else [])
        sentences = dict.fromkeys(" ".join(str(each).split()).rstrip(".") + "." for each in counted or self._troubles)
        told = " ".join(list(sentences)[:3])
        if told and told != self._last_told:
            print(told, file=sys.stderr)
        self._last_told = told
        self._grace = (self._grace or Deadline(min(self._settings.life / 6, HOUR))) if counted else None
        is_plain = self._is_late or self._memory.failure or any(isinstance(each, Undone) for each in counted)
        self._memory.failure = told if self._grace and (is_plain or not self._grace.remaining()) else ""
        self._memory.save()
        listed = [*glob.glob(f"{layout.PKI_DIR}/**/*.crt", recursive=True), *ASKED_FOR]
        ends = {path: held.end for path in listed if (held := _read(path))}
        alerts.write(ends, self._memory.renewed or None, bool(self._memory.failure), self._settings.backup_marks)

    def show_runs(self) -> None:
        """Never returns."""
        shown, again = None, Deadline(0)
        while True:
            with contextlib.suppress(*TROUBLES):
                local = lease.load()
                if local and shown != (seen := (local["holder"]["id"], local["expires"])):
                    leases.show_run(self._api(), local)
                    shown = seen
                elif local and local["remaining"] and not again.remaining():
                    # A restore replaces what the API holds.
                    shown, again = shown if leases.holder(self._api(), leases.RUN) else None, Deadline(5)
            time.sleep(1)


def _read(path: str) -> Certificate | None:
    return next(iter(certificate.all_in(files.read_text(path))), None)


def _is_still(path: str, new: dict[str, str], due: dict[str, Certificate]) -> bool:
    return path in new and _read(path) == due[path]


def _from_grant(grant: grants.Grant, path: str, old: Certificate) -> Certificate:
    new = grant.newest(old)
    if new is None:
        raise SlipwayError("It is not among the certificates that the cluster has on record. Run `site`.")
    if new.end <= old.end:
        raise SlipwayError("No control-plane host has renewed it yet.")
    ca = layout.ETCD_CA if os.path.dirname(path) == os.path.dirname(layout.ETCD_CA) else layout.CA
    signing.try_out(new.pem, path.removesuffix(".crt") + ".key", ca)
    return new


def main() -> None:
    settings = Settings(**json.loads(Path(sys.argv[1]).read_text()))
    service = Service(settings)
    Path(lock.RENEWAL_PATH).touch()
    if settings.signs and settings.enabled:
        threading.Thread(target=service.show_runs, daemon=True).start()
    while True:
        try:
            service.one_pass()
        except OSError as error:
            # As on a full disk.
            print(error, file=sys.stderr)
        time.sleep(service.interval)
