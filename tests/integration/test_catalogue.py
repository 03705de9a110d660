"""One run from bare hosts to a cluster with the whole catalogue, whose images are made around the real programs."""

import base64
import ipaddress
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue import offer
from harness import catalogue, mirrors, workloads
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
FIRST, LAST = "172.30.0.210", "172.30.0.219"
SITE = "shop.example.org"
OPTIONS = {
    "metallb": {"pool": f"{FIRST}-{LAST}"},
    "local-storage": {"path": "/srv/volumes"},
    "gateway": {"tls_secret": "site"},
}
ISSUER = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "ClusterIssuer",
    "metadata": {"name": "own"},
    "spec": {"selfSigned": {}},
}
CERTIFICATE = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "Certificate",
    "metadata": {"name": "site", "namespace": "gateway"},
    "spec": {
        "secretName": "site",
        # It is its own issuer, and curl takes none without a name.
        "commonName": SITE,
        "dnsNames": [SITE],
        "issuerRef": {"kind": "ClusterIssuer", "name": "own"},
    },
}
ROUTE = {
    "apiVersion": "gateway.networking.k8s.io/v1",
    "kind": "HTTPRoute",
    "metadata": {"name": "shop", "namespace": "default"},
    "spec": {
        "parentRefs": [{"name": "gateway", "namespace": "gateway"}],
        "hostnames": [SITE],
        "rules": [{"backendRefs": [{"name": "server", "port": 80}]}],
    },
}


@pytest.fixture(scope="module")
def listed(lab, tmp_path_factory):
    """The entries whose files LAB_PROGRAMS has -> nothing; the others -> what it lacks."""
    folder, found, archives = tmp_path_factory.mktemp("catalogue"), {}, []
    releases = mirrors.copy_of_releases(lab, folder / "releases")
    for name in catalogue.PROGRAMS:
        try:
            catalogue.add_sources(releases, name)
            archives += catalogue.make_images(folder, name)
            found[name] = ""
        except pytest.skip.Exception as lack:
            found[name] = str(lack)
    if all(found.values()):
        pytest.skip("; ".join(found.values()))
    entries = [
        {"catalogue": name, "timeout": "3m", **OPTIONS.get(name, {})} for name, lack in found.items() if not lack
    ]
    entries += [] if found["gateway"] else [{"definition": ROUTE}]
    if not (found["gateway"] or found["cert-manager"]):
        entries.append({"definition": [ISSUER, CERTIFICATE], "after": ["cert-manager", "gateway"]})
    images = [*lab.defaults["slipway_images"], *archives]
    lab.set(bundle=str(releases), images=images, addons=entries, pod_security="baseline")
    return found


def need(listed, *names):
    if lacks := [listed[name] for name in names if listed[name]]:
        pytest.skip("; ".join(lacks))


def fetched(lab, url, *options):
    """From the controller, which is no part of the cluster."""
    ask = ["curl", "--silent", "--show-error", "--fail", "--max-time", "5", *options, url]
    return eventually(lambda: lab.run(*ask).stdout, f"{url} answers", 60).strip()


def start_keeper(lab):
    spec = workloads.pod_spec(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "keeper"}, "spec": spec})
    lab.kubectl("wait", "pod/keeper", "--for=condition=Ready", "--timeout=90s")


def test_a_pool_with_a_hosts_address_is_refused(lab, listed):
    need(listed, "metallb")
    entry = {"catalogue": "metallb", "pool": "172.30.0.96/28"}
    lab.fail("site", saying=["Nothing was changed", f"{lab.address('w1')}, an address of w1"], addons=[entry])


def test_one_run_installs_them_all(lab, listed):
    lab.play("site")
    releases = lab.get("secrets", "--all-namespaces", "--selector=owner=helm,status=deployed")["items"]
    assert {each["metadata"]["labels"]["name"] for each in releases} == {name for name in listed if not listed[name]}
    workloads.start_pod(lab, "server", "w1")


def test_kubectl_top_answers(lab, listed):
    need(listed, "metrics-server")

    def measured():
        rows = [line.split() for line in lab.kubectl("top", "nodes", "--no-headers").splitlines()]
        return [row[0] for row in rows if row[3].endswith("Mi")] == ["cp1", "w1"]

    eventually(measured, "both nodes are measured")


def test_a_claim_is_bound_and_keeps_its_data(lab, listed):
    need(listed, "local-storage")
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    workloads.apply(
        lab, {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    )
    start_keeper(lab)
    assert lab.get("pvc", "data")["status"]["phase"] == "Bound"
    lab.kubectl("exec", "keeper", "--", "sh", "-c", "echo kept > /data/note")
    lab.kubectl("delete", "pod", "keeper")
    start_keeper(lab)
    assert lab.kubectl("exec", "keeper", "--", "cat", "/data/note") == "kept"
    assert lab.ssh("w1", "cat /srv/volumes/*/note") == "kept"


def test_a_load_balancer_gets_an_address_that_another_machine_reaches(lab, listed):
    need(listed, "metallb")
    lab.kubectl("expose", "pod", "server", "--name=outer", "--type=LoadBalancer", "--port=80", "--target-port=8080")
    given = eventually(lambda: lab.get("service", "outer")["status"]["loadBalancer"].get("ingress"), "an address")
    assert ipaddress.ip_address(FIRST) <= ipaddress.ip_address(given[0]["ip"]) <= ipaddress.ip_address(LAST)
    assert fetched(lab, f"http://{given[0]['ip']}/") == "server"


def gateway_address(lab):
    status = eventually(lambda: lab.get("gateway", "gateway", "-n", "gateway")["status"].get("addresses"), "an address")
    return status[0]["value"]


def test_the_gateway_routes_http(lab, listed):
    need(listed, "gateway", "metallb")
    assert fetched(lab, f"http://{SITE}/", "--resolve", f"{SITE}:80:{gateway_address(lab)}") == "server"


def test_the_gateway_serves_a_certificate_of_cert_manager(lab, listed, tmp_path):
    need(listed, "gateway", "metallb", "cert-manager")
    secret = eventually(lambda: lab.get("secret", "site", "-n", "gateway"), "the certificate is issued")
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(secret["data"]["ca.crt"]))
    way = ["--cacert", tmp_path / "ca.crt", "--resolve", f"{SITE}:443:{gateway_address(lab)}"]
    assert fetched(lab, f"https://{SITE}/", *way) == "server"


def test_a_second_run_changes_nothing(lab, listed):
    assert not lab.play("site").changed


def test_a_bundle_holds_upstreams_files(lab, listed, tmp_path):
    need(listed, *catalogue.PROGRAMS)
    lab.play("bundle", bundle_file=str(tmp_path / "bundle.tar"))
    with tarfile.open(tmp_path / "bundle.tar") as bundle:
        held = {name.removeprefix("./") for name in bundle.getnames()}
    (tmp_path / "bundle.tar").unlink()
    assert held >= {source.location for name in listed for source in offer.load(name).sources.values()}


def test_without_metallb_the_gateway_has_node_ports_and_without_the_provisioner_the_data_stays(lab, listed):
    need(listed, "gateway", "metallb", "local-storage")
    staying = [
        each for each in lab.variables["slipway_addons"] if each.get("catalogue") not in ("metallb", "local-storage")
    ]
    lab.play("site", addons=staying)
    assert not lab.get("deployments", "-n", "metallb-system")["items"] + lab.get("storageclasses")["items"]
    assert fetched(lab, f"http://{lab.address('cp1')}:30080/", "--header", f"Host: {SITE}") == "server"
    assert lab.kubectl("exec", "keeper", "--", "cat", "/data/note") == "kept"
