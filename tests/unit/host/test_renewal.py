"""Renewing on a host: with real keys, the real openssl, and a ledger in a temporary folder."""

import base64
import json
import ssl
import subprocess
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import alerts, revocations
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import observe
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import digest_of
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.snapshot import Snapshot
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import lease
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal import (
    certificate,
    grants,
    issuing,
    leases,
    memory,
    service,
    signing,
)
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal.settings import Settings
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files, lock
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.certificates import Leaf
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from harness import authorities
from unit.state_folder import use_empty_state

DAY, YEAR = 86400, 365 * 86400
NOW = datetime.now(UTC)
ADMIN = Leaf("admin", "ca", "kubernetes-admin", ("system:masters",))
PROXY = Leaf("kube-proxy", "ca", "system:kube-proxy", ("slipway:node:w1",))
PEER = Leaf("etcd/peer", "etcd/ca", "e1", (), ("server", "client"), ("192.0.2.1", "2001:db8::1", "e1"))
HOLDER = {"pid": 1, **dict.fromkeys(("id", "operation", "user", "machine", "since", "space", "start"), "x")}


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    use_empty_state(tmp_path, monkeypatch)
    monkeypatch.setattr(ledger, "LEDGER_DIR", f"{files.STATE_DIR}/ledger")
    monkeypatch.setattr(layout, "PKI_DIR", str(tmp_path / "pki"))
    for name, own in (("CA", "ca"), ("ETCD_CA", "etcd/ca")):
        monkeypatch.setattr(layout, name, layout.certificate(own))
        put(own, *certificates.new_ca(own, NOW - timedelta(days=1000)))
    for module in (memory, lease):
        monkeypatch.setattr(module, "PATH", f"{files.STATE_DIR}/{Path(module.PATH).name}")
    monkeypatch.setattr(layout, "KUBELET_CLIENT_CERTIFICATE", str(tmp_path / "kubelet.pem"))
    monkeypatch.setattr(service, "ASKED_FOR", (layout.certificate("kubelet"),))
    monkeypatch.setattr(service, "SPREAD", 0)
    monkeypatch.setattr(lock, "RENEWAL_PATH", str(tmp_path / "renewal.lock"))
    monkeypatch.setattr(lock.host_lock.__wrapped__, "__defaults__", (str(tmp_path / "host.lock"),))
    monkeypatch.setattr(alerts.write, "__defaults__", (str(tmp_path / "alerts"),))
    monkeypatch.setattr(lock.os, "geteuid", lambda: 0)


def put(name, pem, key):
    files.write(layout.certificate(name), pem, 0o644)
    files.write(layout.key(name), key, 0o600)


def text(name):
    return files.read_text(layout.certificate(name))


def issued(leaf, days_ago=200):
    ca = text(leaf.issuer), files.read_text(layout.key(leaf.issuer))
    put(leaf.name, *certificates.issue(leaf, *ca, NOW - timedelta(days=days_ago)))
    return certificate.parse(text(leaf.name))


def why_reissue(leaf, pem, days=0):
    return certificates.why_reissue(leaf, pem, text(leaf.issuer), datetime.now(UTC) + timedelta(days=days), YEAR)


def test_a_renewal_is_the_same_certificate_for_another_life():
    old = issued(PEER)
    new = signing.Signer().renew(old, time.time(), YEAR)
    before, after = (x509.load_pem_x509_certificate(each.pem.encode()) for each in (old, new))
    assert (list(after.extensions), after.subject) == (list(before.extensions), before.subject)
    assert after.serial_number != before.serial_number
    assert new.lineage == old.lineage != issued(PEER).lineage
    assert [why_reissue(PEER, new.pem, days) for days in (0, 240)] == [None, None]
    assert why_reissue(PEER, new.pem, 245) == "it is in the last third of its life"


def test_after_years_of_renewals_a_run_still_finds_it_right(monkeypatch):
    held = issued(PROXY, 0)
    for half in range(1, 13):
        held = signing.Signer().renew(held, time.time() + half * YEAR / 2, YEAR)
    assert held.end - held.start < 1.51 * YEAR
    assert why_reissue(PROXY, held.pem, 6 * 365 + 180) is None


@pytest.mark.parametrize("algorithm", [["RSA"], ["EC", "-pkeyopt", "ec_paramgen_curve:P-521"]])
def test_the_operators_intermediate_ca_signs(tmp_path, algorithm):
    authorities.make(tmp_path, "root")
    subprocess.run(["openssl", "genpkey", "-algorithm", *algorithm, "-out", layout.key("ca")], check=True)
    command = ["openssl", "req", "-x509", "-key", layout.key("ca"), "-subj", "/CN=Käse", "-utf8", "-out", layout.CA]
    subprocess.run([*command, "-CA", tmp_path / "root.crt", "-CAkey", tmp_path / "root.key"], check=True)
    new = signing.Signer().renew(issued(PROXY), time.time(), YEAR)
    assert why_reissue(PROXY, new.pem) is None
    signing.try_out(new.pem, layout.key(PROXY.name), layout.CA)


def test_in_a_rotation_each_ca_renews_its_own():
    old, first = issued(PROXY), (text("ca"), files.read_text(layout.key("ca")))
    put("ca", *(new + kept for new, kept in zip(certificates.new_ca("next", NOW), first, strict=True)))
    assert certificates.why_unusable(signing.Signer().renew(old, time.time(), YEAR).pem, first[0], NOW) is None


def test_one_from_a_namesake_of_the_ca_is_not_signed():
    foreign, _key = certificates.issue(PROXY, *certificates.new_ca("ca", NOW), NOW)
    with pytest.raises(SlipwayError, match="not from a CA whose key this host has"):
        signing.Signer().renew(certificate.parse(foreign), time.time(), YEAR)


def test_a_wrong_key_of_the_ca_is_noticed():
    old = issued(PROXY)
    put("ca", text("ca"), certificates.new_ca("ca", NOW)[1])
    with pytest.raises(SlipwayError, match="is not its own"):
        signing.Signer().renew(old, time.time(), YEAR)


def test_what_a_clock_that_is_ahead_has_signed_is_valid_once_it_is_set():
    assert why_reissue(PROXY, signing.Signer().renew(issued(PROXY), time.time() + 3 * YEAR, YEAR).pem) is None


def test_nothing_is_signed_after_the_end_of_the_ca():
    with pytest.raises(SlipwayError, match="Set the clock, or run `rotate_ca`"):
        signing.Signer().renew(issued(PROXY), time.time() + 30 * YEAR, YEAR)


def test_an_end_after_2049_is_spelled_in_full():
    new = signing.Signer().renew(issued(PROXY), time.time(), 40 * YEAR)
    assert certificates.expiry(new.pem).timestamp() == new.end > time.time() + 39 * YEAR


def test_a_host_takes_none_with_a_false_signature():
    old = issued(PROXY)
    with pytest.raises(ssl.SSLError):
        signing.try_out(
            old.renewed(time.time(), YEAR, lambda _signed: old.signature).pem, layout.key(PROXY.name), layout.CA
        )


def test_damage_is_passed_over():
    sound = issued(PROXY)
    whole = base64.b64decode(certificate.BLOCK.search(sound.pem)[1])
    cut = "".join(certificate.as_pem("CERTIFICATE", whole[:length]) for length in range(1, len(whole)))
    assert certificate.all_in(cut + sound.pem) == [sound]


def settings(**more):
    """Nothing listens at its API."""
    own = layout.certificate("admin"), layout.key("admin")
    return replace(
        Settings(
            "cp1",
            True,
            YEAR,
            [own[0]],
            ["https://127.0.0.1:1"],
            *own,
            signs=True,
            deletions=f"{files.STATE_DIR}/deleted.json",
        ),
        **more,
    )


def with_admin(days_ago=200):
    old, path = issued(ADMIN, days_ago), layout.certificate("admin")
    ledger.save(
        ledger.Entry("kubectl", files={path: {"digest": digest_of(old.pem), "stamp": files.stamp(path)}}, settled=True)
    )
    return old


def is_intact():
    return observe(Deadline(20)).intact(layout.certificate("admin"))


@pytest.mark.parametrize(("days_ago", "is_renewed"), [(180, False), (191, True), (900, True)])
def test_a_control_plane_host_renews_its_own_at_half_their_life_with_no_api(tmp_path, days_ago, is_renewed):
    old = with_admin(days_ago)
    service.Service(settings()).one_pass()
    assert (text("admin") != old.pem) == bool(memory.load().renewed) == is_renewed
    assert why_reissue(ADMIN, text("admin")) is None
    assert is_intact()
    assert f'admin.crt"}} {certificate.parse(text("admin")).end}\n' in (tmp_path / "alerts/slipway.prom").read_text()


@pytest.mark.parametrize(("days_ago", "is_renewed"), [(230, False), (330, True)])
def test_a_host_that_finds_itself_due_waits_for_its_own_time_unless_the_end_is_near(monkeypatch, days_ago, is_renewed):
    monkeypatch.setattr(service, "SPREAD", 3600)
    old = with_admin(days_ago)
    service.Service(settings()).one_pass()
    assert (text("admin") != old.pem) == is_renewed


@pytest.mark.parametrize(("days_ago", "fails"), [(320, False), (335, True)])
def test_a_kubelet_that_has_got_no_new_certificate_is_a_failure(monkeypatch, days_ago, fails):
    monkeypatch.setattr(service, "HOUR", 0)
    issued(replace(PROXY, name="kubelet"), days_ago)
    service.Service(settings(signs=False)).one_pass()
    assert ("kubectl get csr" in memory.load().failure) == fails


def test_a_released_lease_stays_so_when_the_clock_is_set_back(monkeypatch):
    lease.take(HOLDER, 100, "")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: NOW.timestamp() + YEAR)
        lease.release(HOLDER)
    assert not lease.load()["remaining"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("writes", range(6))
def test_a_kill_at_any_write_is_made_good(monkeypatch, writes):
    old, write, done = with_admin(), files.write, []

    def dying(*arguments):
        if len(done) >= writes:
            raise Killed
        done.append(write(*arguments))

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(files, "write", dying)
        service.Service(settings()).one_pass()
    assert certificates.is_pair(text("admin"), files.read_text(layout.key("admin")))
    service.Service(settings()).one_pass()
    assert text("admin") != old.pem
    assert is_intact()
    assert not memory.load().begun


def test_the_rollback_of_a_killed_run_keeps_the_renewal():
    old = with_admin()
    Snapshot("kubectl").take(ledger.load("kubectl"), [])
    service.Service(settings()).one_pass()
    Snapshot("kubectl").restore()
    assert text("admin") != old.pem
    assert is_intact()


def test_a_file_that_somebody_has_replaced_does_not_become_slipways():
    with_admin()
    issued(ADMIN)
    service.Service(settings()).one_pass()
    assert not is_intact()


def test_nothing_changes_while_a_run_holds_the_lease_or_surveys():
    old, own = with_admin(), service.Service(settings())
    lease.take(HOLDER, 100, "")
    own.one_pass()
    lease.release(HOLDER)
    Path(lock.RENEWAL_PATH).touch()
    with lock.between_renewals(Deadline(1)):
        own.one_pass()
    assert text("admin") == old.pem
    own.one_pass()
    assert text("admin") != old.pem


def test_a_run_does_not_start_in_the_middle_of_a_renewal():
    with_admin()
    waiting = pytest.raises(SlipwayError, match="waiting for a renewal of certificates")
    with service.Service(settings())._alone(), waiting, lock.between_renewals(Deadline(0.2)):
        pass


def test_a_survey_looks_at_a_host_whose_renewal_hangs():
    with_admin()
    deadline = Deadline(1)
    with service.Service(settings())._alone(), lock.between_renewals(deadline, only_reads=True):
        assert 0 < deadline.remaining() < 0.6


@pytest.mark.parametrize("change", [{"enabled": False}, {"name": "gone"}])
def test_a_host_that_is_not_to_renew_only_writes_its_alerts(tmp_path, change):
    old = with_admin()
    (tmp_path / "deleted").write_text(revocations.spell({"gone": revocations.Entry("2026-01-01T00:00:00Z", 1)}))
    service.Service(settings(deletions=str(tmp_path / "deleted"), **change)).one_pass()
    assert text("admin") == old.pem
    assert str(old.end) in (tmp_path / "alerts/slipway.prom").read_text()


@pytest.mark.parametrize(("days_ago", "failure"), [(200, ""), (330, "Connection refused"), (400, "Run `site`")])
def test_an_api_that_is_away_is_a_failure_only_if_that_lasts_or_the_end_is_near(tmp_path, days_ago, failure):
    with_admin(days_ago)
    service.Service(settings(signs=False)).one_pass()
    assert failure in memory.load().failure
    assert f"slipway_renewal_failed {int(bool(failure))}\n" in (tmp_path / "alerts/slipway.prom").read_text()


class Cluster:
    """What the API holds, with merge patches."""

    def __init__(self, *given, deleted=None):
        policy = {"spec": {"variables": [{"expression": revocations.spell(deleted or {})}]}}
        self.objects = {f"{revocations.POLICIES}/{revocations.NAME}": policy}
        self.objects.update({f"{leases.PATH}/{name}": {"spec": {}} for name in leases.NAMES})
        self.objects.update({f"{grants.PATH}/{grants.object_name(each.name)}": {"data": each.data()} for each in given})
        for path, body in self.objects.items():
            body["metadata"] = {"name": path.rpartition("/")[2], "resourceVersion": "1"}

    def call(self, method, path, body=None, **_options):
        if "?" in path:
            return {"items": [json.loads(json.dumps(each)) for each in self.objects.values() if "data" in each]}
        for part, fields in (body or {}).items():
            self.objects[path][part].update(fields)
        return json.loads(json.dumps(self.objects[path]))

    def after_signing(self, name):
        list(issuing.Issuer(self, settings(etcd_hosts=["e1"])).renew_grants())
        return grants.read(self.objects[f"{grants.PATH}/{grants.object_name(name)}"])


@pytest.mark.parametrize(
    ("name", "leaf", "is_renewed"),
    [("w1", PROXY, True), ("e1", PEER, True), ("w1", PEER, False), ("w1", ADMIN, False), ("e1", ADMIN, False)],
)
def test_a_grant_renews_only_what_such_a_host_is_given(name, leaf, is_renewed):
    old = issued(leaf)
    assert (Cluster(grants.Grant(name, [], "", [old])).after_signing(name).newest(old).end > old.end) == is_renewed


@pytest.mark.parametrize("admitted", [(), ("0123456789abcdef",)])
def test_a_grant_that_a_restore_has_brought_back_gives_a_deleted_machine_nothing(admitted):
    own = grants.Grant("w1", [], "", [issued(PROXY)])
    assert Cluster(own, deleted={"w1": revocations.Entry("2026", 1, admitted)}).after_signing("w1") == own


def test_under_a_name_that_was_joined_again_the_old_and_the_new_are_valid():
    own = grants.Grant("w1", [], "", [issued(PROXY)])
    cluster = Cluster(own, deleted={"w1": revocations.Entry("2026", 1, tuple(own.fingerprints()))})
    new = cluster.after_signing("w1")
    entry = issuing.Issuer(cluster, settings()).deletions()[1]["w1"]
    assert new != own
    assert all(map(entry.admits, [*own.fingerprints(), *new.fingerprints()]))


def test_a_revoked_certificate_in_a_grant_stays_revoked():
    valid, revoked = (grants.Grant("w1", [], "", [issued(PROXY)]) for _machine in range(2))
    both = replace(valid, certificates=[*valid.certificates, *revoked.certificates])
    cluster = Cluster(both, deleted={"w1": revocations.Entry("2026", 1, tuple(valid.fingerprints()))})
    assert not cluster.after_signing("w1").newest(revoked.certificates[0])
    assert not issuing.Issuer(cluster, settings()).deletions()[1]["w1"].admits(*revoked.fingerprints())


def test_a_forgotten_grant_from_an_earlier_ca_of_the_same_name_is_no_failure():
    own = grants.Grant("w1", [], "", [issued(PROXY)])
    put("ca", *certificates.new_ca("ca", NOW))
    assert Cluster(own).after_signing("w1") == own


def test_a_grant_gives_no_name_as_an_address():
    own = grants.Grant("w1", ["kubernetes.default.svc", "192.0.2.1"], "", [])
    assert Cluster(own).after_signing("w1").addresses == ["192.0.2.1"]


def test_one_host_has_the_turn_until_it_gives_it_up_or_is_long_silent(monkeypatch):
    cluster, now = Cluster(), time.time()
    with leases.held(cluster, leases.TURN, "cp1"), pytest.raises(leases.Busy, match="cp1 has the turn"):
        leases.take(cluster, leases.TURN, "cp2")
    leases.take(cluster, leases.TURN, "cp2")
    leases.release(cluster, leases.TURN, "cp1")
    assert leases.holder(cluster, leases.TURN) == "cp2"
    monkeypatch.setattr(time, "time", lambda: now + leases.SECONDS + 5)
    assert not leases.holder(cluster, leases.TURN)


def test_the_end_of_an_earlier_run_does_not_hide_a_later_one():
    cluster = Cluster()
    leases.show_run(cluster, {"holder": HOLDER, "remaining": 50})
    leases.show_run(cluster, {"holder": {**HOLDER, "id": "earlier"}, "remaining": 0})
    assert leases.holder(cluster, leases.RUN)
    leases.show_run(cluster, {"holder": HOLDER, "remaining": 0})
    assert not leases.holder(cluster, leases.RUN)


def request(user, *names, subject="", signer="kubelet-serving", usage="server auth"):
    builder = x509.CertificateSigningRequestBuilder()
    builder = builder.subject_name(x509.Name.from_rfc4514_string(subject or f"CN=system:node:{user},O=system:nodes"))
    typed = [x509.IPAddress(ip_address(each)) if each[0].isdigit() else x509.DNSName(each) for each in names]
    builder = builder.add_extension(x509.SubjectAlternativeName(typed), False) if names else builder
    pem = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(Encoding.PEM)
    spec = {"username": f"system:node:{user}", "groups": ["system:nodes"], "usages": ["digital signature", usage]}
    return {"spec": {**spec, "signerName": f"kubernetes.io/{signer}", "request": base64.b64encode(pem).decode()}}


def of_hub(user, name):
    subject = f"CN=system:node:{name},O=system:nodes+O=openyurt:yurthub"
    return request(user, subject=subject, signer="kube-apiserver-client", usage="client auth")


AS_CLIENT = {"signer": "kube-apiserver-client-kubelet", "usage": "client auth"}


@pytest.mark.parametrize(
    ("csr", "verdict"),
    [
        (request("w1", "w1", "192.0.2.1"), "Approved"),
        (request("w1", "w1", "edge"), "Denied"),
        (request("w1", "w1", "192.0.2.2"), "Denied"),
        (request("w1", "w1", subject="CN=system:node:edge,O=system:nodes"), "Denied"),
        (request("w1", subject="CN=system:node:edge,O=system:nodes", **AS_CLIENT), "Denied"),
        (request("w1", **AS_CLIENT), None),
        (request("w1", "w1", "public.example.com"), None),
        (request("w1", "kubernetes.default", "10.96.0.1"), None),
        (request("edge", "kubernetes.default", "10.96.0.1", "192.0.2.2"), "Approved"),
        (of_hub("edge", "edge"), "Approved"),
        (of_hub("w1", "w1"), None),
        (of_hub("w1", "edge"), "Denied"),
        (request("e1", "e1"), None),
        (request("stranger", "stranger"), None),
    ],
)
def test_a_node_gets_only_what_the_inventory_gave_it(csr, verdict):
    given = {"w1": (["192.0.2.1"], ""), "edge": (["192.0.2.2"], "token"), "e1": ([], "")}
    granted = {name: grants.Grant(name, *own, []) for name, own in given.items()}
    assert (issuing.decide(csr, granted, "10.96.0.1") or [None])[0] == verdict
