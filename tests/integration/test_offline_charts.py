"""One inventory, with two charts and a kustomization, is bundled and then deployed with all their servers stopped."""

import json
import shutil
import tarfile

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from harness import chart_servers, mirrors
from harness.chart_servers import PASSWORD, USER, chart, write
from harness.lab import FOLDER, LAB, eventually
from labkit import debian, images, upstream

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
REGISTRY = f"{mirrors.CONTROLLER}:5000"
SECRETS = ("ss $word", "vaulted-greeting", "vaulted-pin")
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: IMAGE
          command: [/bin/busybox, sleep, "3600"]
          env: [{name: HELPER_IMAGE, value: "example.test/NAME-helper:1"}]
          envFrom: [{secretRef: {name: NAME, optional: true}}]
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: NAME}\nstringData: {GREETING: {{ quote .Values.greeting }}}\n"
SCHEMA = json.dumps({"properties": {"greeting": {"type": "string", "pattern": "^[a-z-]+$"}}})


def shop(folder, image):
    templates = {"templates/a.yaml": DEPLOYMENT.replace("IMAGE\n", f"{image}\n"), "templates/b.yaml": SECRET}
    files = {name: text.replace("NAME", folder.name) for name, text in templates.items()}
    return chart(folder, {**files, "values.schema.json": SCHEMA})


def push(registry, folder, name):
    """An image that no node has under any name. Returns its digest."""
    program = (debian.fetch() / "unpacked/usr/bin/busybox").read_bytes() + name.encode()
    write(folder, {"image.tar": images.around(f"{REGISTRY}/{name}:1", "busybox", program)})
    return registry.push_image(folder / "image.tar", f"{name}:1")


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    return f"--vault-password-file={write(tmp_path_factory.mktemp('vault'), {'password': 'open'}) / 'password'}"


@pytest.fixture(scope="module")
def bundled(lab, vault, tmp_path_factory):
    """The run that made the bundle. Its servers have stopped, and the git repository is gone."""
    folder = tmp_path_factory.mktemp("connected")
    registry = chart_servers.Registry(folder / "registry", REGISTRY, prefix=(LAB, "run"))
    (folder / "repository").mkdir()
    with registry.running(), mirrors.serving(lab, folder / "repository") as url:
        pinned = f"{REGISTRY}/web:1@{registry.push_index('web', push(registry, folder, 'web'))}"
        chart_servers.publish(folder / "repository", shop(folder / "web", pinned))
        for name in ("till", "base"):
            push(registry, folder, name)
        registry.push_chart(chart_servers.package(shop(folder / "till", f"{REGISTRY}/till:1"), folder))
        base = DEPLOYMENT.replace("NAME", "base").replace("IMAGE\n", "placeholder\n")
        git = chart_servers.git_repository(
            folder / "upstream.git", {"base/kustomization.yaml": {"resources": ["a.yaml"]}, "base/a.yaml": base}
        )
        overlay = {
            "resources": [f"{git}//base?ref=v1"],
            "images": [{"name": "placeholder", "newName": f"{REGISTRY}/base", "newTag": "1"}],
            "secretGenerator": [{"name": "base", "literals": ["GREETING=overlaid"]}],
        }
        encrypt = VaultLib([("default", VaultSecret(b"open"))]).encrypt
        files = {
            "overlay/kustomization.yaml": overlay,
            "web.yml": encrypt("greeting: vaulted-greeting"),
            "till.yml.j2": "greeting: {{ vault_pin }}",
            "group_vars/all/vault.yml": encrypt("vault_pin: vaulted-pin"),
        }
        write(FOLDER / "inventory", files)
        addons = [
            {"chart": "web", "repo": url, "version": "1.0.0", "values": ["web.yml"]},
            {"chart": f"oci://{REGISTRY}/charts/till", "version": "1.0.0", "values": ["till.yml.j2"]},
            {"kustomization": "overlay", "name": "overlay", "after": ["web", "till"]},
        ]
        lab.set(addons=addons, registries={REGISTRY: {"insecure": True, "username": USER, "password": PASSWORD}})
        run = lab.play("bundle", vault, "-vvv", bundle_file=str(folder / "bundle.tar"))
    shutil.rmtree(folder / "upstream.git")
    eventually(lambda: not lab.run("ss", "-Hltn", "sport = 5000 or sport = 8800").stdout, "the servers stop", 20)
    lab.set(bundle=str(folder / "bundle.tar"))
    return run


def with_values(lab, values):
    web, *others = lab.variables["slipway_addons"]
    return [{**web, "values": values}, *others]


def greeting(lab, name):
    return lab.kubectl("exec", f"deployment/{name}", "--", "/bin/busybox", "sh", "-c", "echo $GREETING")


def revisions(lab):
    listed = json.loads(lab.run(upstream.fetch_tool("helm") / "helm", "list", "--output=json").stdout)
    return {each["name"]: (each["status"], int(each["revision"])) for each in listed}


def test_the_bundle_lists_what_it_cannot_find_and_holds_no_secret(lab, bundled):
    for entry, name in (("web", "web"), ("till", "till"), ("overlay", "base")):
        assert f"which {entry} names outside its containers: example.test/{name}-helper:1." in bundled.text
    assert [secret for secret in SECRETS if secret in bundled.output] == []
    with tarfile.open(lab.variables["slipway_bundle"]) as members:
        own = [members.extractfile(each).read() for each in members if each.name.startswith(("charts/", "bases/"))]
    assert len(own) == 3
    assert not any(b"overlaid" in content for content in own)


def test_bad_values_and_a_chart_that_the_bundle_lacks_change_nothing(lab, bundled, vault):
    web, till, overlay = with_values(lab, {"greeting": "{{ vault_pin }}!"})
    causes = [
        "web: Helm says",
        "'(hidden)!' does not match pattern",
        "till: the chart till 2.0.0",
        "slipway_bundle lacks",
    ]
    run = lab.fail("site", vault, saying=causes, addons=[web, {**till, "version": "2.0.0"}, overlay])
    assert not run.changed
    assert [secret for secret in SECRETS if secret in run.output] == []
    assert lab.ssh("cp1", "ls /etc/kubernetes", check=False) == ""


def test_the_same_inventory_deploys_from_the_bundle(lab, bundled, vault):
    run = lab.play("site", vault, "-vvv", "--diff")
    assert "an earlier run fetched" not in run.text
    assert [secret for secret in SECRETS if secret in run.output] == []
    assert [greeting(lab, name) for name in ("web", "till", "base")] == ["vaulted-greeting", "vaulted-pin", "overlaid"]
    assert not lab.play("site", vault).changed
    assert revisions(lab) == {"web": ("deployed", 1), "till": ("deployed", 1)}


def test_values_and_overlays_change_at_the_site_even_through_a_host(lab, bundled, vault):
    file = FOLDER / "inventory/overlay/kustomization.yaml"
    file.write_text(file.read_text().replace("overlaid", "changed"))
    run = lab.play("site", vault, addons=with_values(lab, {"greeting": "changed"}), api_access="host")
    assert "Deleted Secret default/base-" in run.text
    assert revisions(lab) == {"web": ("deployed", 2), "till": ("deployed", 1)}
    eventually(lambda: greeting(lab, "base") == "changed", "the overlay's new pod", 30)
