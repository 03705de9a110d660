"""Flags, the files that they name, and the changes that a live host cannot take."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import digest_of
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import named_files
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable
from benchkit.surveys import Site
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    refusals,
    restarts,
    rolled,
)

POLICY = "/etc/mine/policy.yaml"
AUDITED = {"audit-policy-file": POLICY}
CLOSED = {"anonymous-auth": False}
API_SERVERS = {host: {"kube-apiserver"} for host in SERVERS}


def delivering(site, *pieces):
    site.variables["software"] = [{"type": "file", "name": "mine", "dst": "/etc/mine"}] if pieces else []
    return on_controller(site, payload={name: list(pieces) for name in site.surveys})


def piece(path, content, **more):
    return Piece("file", path, Artifact("mine", digest_of(content)), **more)


def having_run(site, **variables):
    site.variables.update(variables)
    return site.run()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"apiserver_args": AUDITED}, f"--audit-policy-file in slipway_apiserver_args names {POLICY}, which is not"),
        ({"kubelet_config": {"tlsCertFile": "/a"}}, "tlsCertFile in slipway_kubelet_config names /a, which is not"),
        ({"etcd_args": {"client-crl-file": "/a"}}, "--client-crl-file in slipway_etcd_args names /a, which is not"),
        ({"scheduler_args": {"config": "/root/s.yaml"}}, "kube-scheduler cannot see home folders"),
        ({"apiserver_args": {"oidc-ca-file": ["/a", "/b"]}}, "names /a,/b, which is not"),
    ],
)
def test_a_file_that_the_program_could_not_read_is_refused(variables, cause):
    site = on_controller(deployed(1, 0), check_mode=True)
    site.put_file("cp1", "/root/s.yaml", "there")
    assert cause in refusal(site, **variables)


def test_the_survey_is_asked_for_every_named_file():
    given = {"apiserver_args": AUDITED, "kubelet_config": {"resolvConf": "/etc/r"}, "haproxy_args": "-f /etc/h"}
    paths = named_files.to_survey(lambda name: parse_variable(f"slipway_{name}", given.get(name)))
    assert paths == ["/etc/h", POLICY, "/etc/r"]


def test_a_file_of_slipways_or_of_a_prehook_need_not_be_there_yet():
    assert Site.of(1, 0).plan(apiserver_args={"peer-ca-file": "/etc/kubernetes/pki/ca.crt"}).host_steps
    hooks = [{"script": "make.sh", "schedule": "prejoin"}]
    assert Site.of(1, 0).plan(apiserver_args=AUDITED, hooks=hooks).host_steps
    assert "which is not on the host" in refusal(deployed(1, 0), apiserver_args=AUDITED, hooks=hooks)


def test_an_edit_of_a_delivered_file_is_held_for_the_roll():
    site = having_run(delivering(deployed(), piece(POLICY, "one")), apiserver_args=AUDITED)
    assert not site.plan().host_steps
    plan = delivering(site, piece(POLICY, "two")).plan()
    assert (restarts(plan), rolled(plan, "control_plane")) == (API_SERVERS, SERVERS)
    assert [arguments(plan, host, "software")["held"] for host in ("cp3", "w1")] == [[POLICY], []]
    assert not site.apply(plan).plan().host_steps


def test_an_edit_by_hand_restarts_the_reader_there():
    site = deployed()
    for host in SERVERS:
        site.put_file(host, POLICY, "one")
    having_run(site, apiserver_args=AUDITED).put_file("cp2", POLICY, "two")
    assert restarts(site.plan()) == {"cp2": {"kube-apiserver"}}


def test_a_file_that_the_admission_configuration_names_rolls_too():
    config = piece("/etc/mine/admission.yaml", "config", references=(POLICY,))
    site = delivering(deployed(), config, piece(POLICY, "one"))
    having_run(site, apiserver_args={"admission-control-config-file": config.path})
    assert restarts(delivering(site, config, piece(POLICY, "two")).plan()) == API_SERVERS


def test_a_named_file_cannot_leave_the_software():
    site = having_run(delivering(deployed(1, 0), piece(POLICY, "one")), apiserver_args=AUDITED)
    assert "has left slipway_software and would be removed" in refusal(delivering(site))
    assert not site.plan(software=None).host_steps


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"containerd_args": {"root": "/srv/c"}}, "containerd's --root would change"),
        ({"containerd_args": {"state": "/run/my state"}}, "containerd's --state would change"),
        ({"containerd_args": {"a": "/run/c.sock"}}, "containerd's --address would change"),
        ({"containerd_args": {"config": "/etc/mine"}}, "containerd's --config would change"),
        ({"kubelet_config": {"cgroupDriver": "cgroupfs"}}, "kubelet's cgroupDriver would change"),
        ({"kubelet_config": {"cgroupDriver": None}}, "kubelet's cgroupDriver would change"),
        ({"kubelet_args": {"cgroup_root": "/pods"}}, "kubelet's cgroupRoot would change"),
        ({"kubelet_config": {"cgroupsPerQOS": False}}, "kubelet's cgroupsPerQOS would change"),
        ({"apiserver_args": {"etcd-prefix": "/other"}}, "none of the cluster's objects"),
        ({"apiserver_args": {"etcd-servers-overrides": "/pods#https://e:2379"}}, "Only events can move"),
        ({"apiserver_args": {"encryption-provider-config": "/etc/mine"}}, "could not read the Secrets"),
    ],
)
def test_what_would_orphan_containers_or_data_is_for_new_hosts_only(variables, cause):
    live, new = deployed(1, 0), Site.of(1, 0, **variables)
    for site in (live, new):
        site.put_file("cp1", "/etc/mine", "there")
    assert cause in refusal(live, **variables)
    assert not new.run().plan().host_steps
    assert cause in refusal(new, **dict.fromkeys(variables))


def test_encryption_can_begin_but_not_end():
    plain = {"encryption-provider-config": None}
    assert "would be unset, but the cluster runs with /etc/" in refusal(deployed(1, 0), apiserver_args=plain)
    assert restarts(Site.of(1, 0).run(apiserver_args=plain).plan()) == {"cp1": {"kube-apiserver"}}


def test_a_runtime_of_ones_own_cannot_be_exchanged():
    site = deployed(1, 0, runtime_endpoint="/run/crio.sock")
    assert "from /run/crio.sock to /run/other.sock" in refusal(site, runtime_endpoint="/run/other.sock")
    assert "slipway_runtime_endpoint" in refusal(site, runtime_endpoint=None)


def test_other_spellings_logins_and_events_orphan_nothing():
    same = {
        "containerd_args": {"root": "/var/lib/containerd/"},
        "kubelet_args": {"cgroup-driver": "systemd"},
        "apiserver_args": {"etcd-servers-overrides": "/events#https://e:2379"},
        "registries": {"r.example": {"username": "u", "password": "p"}},
    }
    assert restarts(deployed(1, 0).plan(**same))["cp1"] >= {"containerd", "kubelet", "kube-apiserver"}


def test_a_host_whose_first_start_failed_can_be_corrected():
    site = Site.of(1, 0).run(kubelet_config={"cgroupRoot": "/none"})
    site.change_entry("cp1", "kubelet", settled=False)
    site.stop("cp1", "kubelet")
    assert "worker" in site.plan().host_steps["cp1"]


def test_a_new_server_must_read_the_data_as_the_others_do():
    site = deployed().add("cp4", "control_plane", apiserver_args={"etcd-prefix": "/other"})
    assert refusal(site).startswith("cp4: --etcd-prefix")


def test_checks_get_a_certificate_only_once_servers_may_refuse_them_and_keep_it():
    site = deployed()
    assert not having(site.plan(apiserver_args={"v": 2}), "local_proxy")
    plan = site.plan(apiserver_args=CLOSED)
    assert having(plan, "local_proxy") == EVERYONE
    leaves = arguments(plan, "w1", "credentials")["leaves"]
    assert [(leaf["common_name"], leaf["groups"]) for leaf in leaves] == [("slipway:health-check", ())]
    reopening = site.apply(plan).add("w3", "worker").plan(apiserver_args={})
    assert having(reopening, "local_proxy") == ["w3"]
    assert arguments(reopening, "w3", "local_proxy")["check_cert_file"]
    assert not site.apply(reopening).plan().host_steps


def test_the_last_open_server_waits_for_every_proxy():
    site = deployed()
    assert restarts(site.plan(limit=["cp1"], apiserver_args=CLOSED)).keys() == {"cp1"}
    assert refusal(site, limit=SERVERS, apiserver_args=CLOSED).startswith("w1, w2: unreachable or left out")
    site.unreachable.add("w2")
    assert refusals(site, apiserver_args=CLOSED)[0].startswith("w2: unreachable or left out")


def test_a_server_is_gated_through_what_will_be_up():
    def balancers(site, **options):
        return arguments(site.plan(apiserver_args={"v": 2}, **options), "cp1", "control_plane")["balancers"]

    assert (balancers(Site.of()), balancers(deployed())) == ([], ["https://127.0.0.1:6444"])
    site = Site.of(2, 0, virtual_ip="198.18.9.9").add("lb1", "loadbalance").run()
    assert balancers(site) == ["https://198.18.9.9:8443"]
    site.stop("lb1", "slipway-haproxy")
    assert (balancers(site), balancers(site, limit=["cp1"])) == (["https://198.18.9.9:8443"], [])


def test_an_external_etcd_cannot_be_exchanged_all_at_once():
    files = {f"etcd_{name}_file": name for name in ("ca", "cert", "key")}
    paths = [
        f"/etc/kubernetes/pki/{name}"
        for name in ("etcd/ca.crt", *(f"apiserver-etcd-client.{x}" for x in ("crt", "key")))
    ]
    site = Site.of(1, 0, etcd_endpoints="e1,e2", **files)
    on_controller(site, supplied=dict.fromkeys(paths, digest_of("supplied")))
    site.supplied = dict.fromkeys(paths, "supplied")
    site.run()
    assert restarts(site.plan(etcd_endpoints="e2,e3")) == {"cp1": {"kube-apiserver", "backup-schedule"}}
    assert "has none of the members" in refusal(site, etcd_endpoints="e3")


def test_flags_that_would_come_to_nothing_draw_a_warning():
    site = deployed(1, 0)
    site.put_file("cp1", "/tmp/policy", "there")
    plan = site.plan(
        kube_proxy_args={"v": 2, "masquerade_all": True}, apiserver_args={"audit-policy-file": "/tmp/policy"}
    )
    ignored, fleeting = named_files.warnings(plan.cluster)
    assert "kube-proxy ignores --masquerade-all in" in ignored
    assert "/tmp/policy may be gone after a reboot" in fleeting
