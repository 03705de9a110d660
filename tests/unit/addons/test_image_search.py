"""Which images a bundle takes, and which it only lists."""

import io
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons import chart_archives, image_search
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.model import Addons, Chart, Entry

DIGEST = f"sha256:{'a' * 64}"


def body(kind, **more):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, ORIGIN: {"entry": 1}, **more}


def pod(image="a.test/app:1", **more):
    return body("Pod", spec={"containers": [{"image": image, **more}]})


def built(*objects, kind="kustomization", images=()):
    return Addons([Entry(1, "shop", (), kind, "shop", images)], list(objects))


def archive(path, files, top="shop", mtime=0):
    with tarfile.open(path, "w:gz") as members:
        for name, text in files.items():
            header = tarfile.TarInfo(f"{top}/{name}")
            header.size, header.mtime = len(text), mtime
            members.addfile(header, io.BytesIO(text.encode()))
    return path


def doubts(addons):
    return list(image_search.doubts(addons, image_search.named(addons)))


def test_the_bundle_takes_those_of_containers_and_those_that_the_entry_lists():
    addons = built(pod(f"a.test/app:1@{DIGEST}"), pod("auto"), pod({"name": "x"}), images=("busybox:1",))
    assert image_search.named(addons) == {f"a.test/app@{DIGEST}": "shop", "docker.io/library/busybox:1": "shop"}
    assert doubts(addons) == []


@pytest.mark.parametrize(
    ("mention", "image"),
    [
        (pod(args=["--solver-image=a.test/solver:v1"]), "a.test/solver:v1"),
        (pod(args=["--helper-image=busybox"]), "docker.io/library/busybox:latest"),
        (pod(args=["--reloader", f"a.test:5000/b/c:1@{DIGEST}"]), f"a.test:5000/b/c@{DIGEST}"),
        (pod(env=[{"name": "HELPER_IMAGE", "value": "me/helper:2"}]), "docker.io/me/helper:2"),
        (
            body("ConfigMap", data={"pod.yaml": "containers:\n- image: busybox:1\n  name: a"}),
            "docker.io/library/busybox:1",
        ),
        (body("Prometheus", spec={"image": "a.test/prometheus:v3"}), "a.test/prometheus:v3"),
    ],
)
def test_an_image_outside_a_container_is_listed(mention, image):
    assert doubts(built(mention)) == [
        f"The bundle lacks these images, which shop names outside its containers: {image}. "
        "Add those that it needs to the entry's 'images'."
    ]
    assert doubts(built(mention, images=(image,))) == doubts(built(mention, kind="manifest")) == []


def test_what_only_looks_like_an_image_is_not():
    texts = ["https://a.test/b:c", "a.test:443", "app.kubernetes.io/name: a", "10.0.0.0/8", "--pull-image=false"]
    assert doubts(built(pod(args=texts), body("Secret", stringData={"image": "a.test/secret:1"}))) == []


@pytest.mark.parametrize(
    ("container", "is_pulled"),
    [
        (pod(imagePullPolicy="Always"), True),
        (pod("a.test/app"), True),
        (pod("a.test/app", imagePullPolicy="IfNotPresent"), False),
        (pod(), False),
    ],
)
def test_an_image_that_is_always_pulled_gets_a_warning(container, is_pulled):
    assert ["imagePullPolicy" in each for each in doubts(built(container))] == [True] * is_pulled


def test_a_charts_own_list_counts_and_its_secrets_stay_hidden(tmp_path):
    described = "annotations:\n  artifacthub.io/images: |\n    - name: b\n      image: a.test/declared:1\n"
    path = archive(tmp_path / "a.tgz", {"Chart.yaml": described})
    objects = [pod(args=["a.test/user:hunter2"])]
    chart = Chart(1, "shop", "", path, "", "", "", {}, ("x a.test/user:hunter2",), [], True, None, False, objects, [])
    (doubt,) = doubts(Addons([Entry(1, "shop", (), "chart", "shop")], [], [chart]))
    assert "containers: a.test/declared:1. " in doubt
    assert Chart.from_json(chart.as_json()) == chart


def test_an_archives_digest_is_of_its_files(tmp_path):
    files = {"Chart.yaml": "version: 1.10", "values.yaml": "a: 1"}
    one = chart_archives.read(archive(tmp_path / "a.tgz", files))
    assert one.metadata["version"] == "1.10"
    assert chart_archives.read(archive(tmp_path / "b.tgz", dict(reversed(files.items())), mtime=9)).digest == one.digest
    assert chart_archives.read(archive(tmp_path / "c.tgz", {**files, "values.yaml": "a: 2"})).digest != one.digest
    with pytest.raises(SlipwayError, match=r"no Chart\.yaml"):
        chart_archives.read(archive(tmp_path / "d.tgz", files, top="a/b"))
    (tmp_path / "a.tgz").write_bytes((tmp_path / "a.tgz").read_bytes()[:60])
    with pytest.raises(SlipwayError, match="truncated"):
        chart_archives.read(tmp_path / "a.tgz")
