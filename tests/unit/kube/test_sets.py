import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube import dns
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import Ref, applicable, flatten, stage
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.ownership import Fate, fate, marked, release_patch
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.pruning import departed


def body(kind="ConfigMap", api_version="v1", **more):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, **more}


IN_ORDER = [
    Ref.of(each)
    for each in (
        body("Namespace"),
        body("CustomResourceDefinition", "apiextensions.k8s.io/v1"),
        body("ServiceAccount"),
        body("Deployment", "apps/v1"),
        body("ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"),
        body("Widget", "example.com/v1"),
    )
]


def test_objects_come_after_what_they_need():
    backwards = IN_ORDER[::-1]
    assert sorted(backwards, key=stage) == IN_ORDER


def test_pruning_goes_backwards():
    assert departed(IN_ORDER, IN_ORDER[:1]) == IN_ORDER[:0:-1]


def test_a_new_api_version_is_no_removal():
    assert departed([Ref.of(body("Widget", "example.com/v1"))], [Ref.of(body("Widget", "example.com/v2"))]) == []


def test_lists_are_flattened_but_not_kinds_that_only_sound_like_one():
    typed = {"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "x"}}]}
    documents = [{"kind": "List", "items": [typed, body()]}, None, {"kind": "List", "items": None}, body("AllowList")]
    assert list(flatten(documents)) == [body("Pod"), body(), body("AllowList")]


def test_what_a_set_created_it_deletes():
    assert fate(Ref.of(body()), marked(body(), "a", None), "a", False) is Fate.DELETE


@pytest.mark.parametrize(
    "ref", [*IN_ORDER[:2], Ref.of(body("PersistentVolumeClaim")), Ref.of(body("PersistentVolume"))]
)
def test_holders_of_data_go_only_when_asked(ref):
    live = marked(body(), "a", None)
    assert (fate(ref, live, "a", False), fate(ref, live, "a", True)) == (Fate.SPARE, Fate.DELETE)


def test_what_was_there_before_stays_however_often_it_was_applied():
    live = marked(body(), "a", marked(body(), "a", body()))
    assert fate(Ref.of(body()), live, "a", True) is Fate.RELEASE


def test_a_namesake_made_by_somebody_else_stays():
    assert fate(Ref.of(body()), body(), "a", True) is Fate.FORGET


def test_a_moved_object_goes_with_its_last_set():
    in_a = marked(body(), "a", None)
    assert fate(Ref.of(body()), marked(in_a, "b", in_a), "a", True) is Fate.RELEASE
    assert fate(Ref.of(body()), marked(body(), "b", in_a), "b", False) is Fate.DELETE


def test_release_keeps_other_managers():
    live = {"metadata": {"managedFields": [{"manager": "slipway/a"}, {"manager": "slipway/b"}]}}
    assert release_patch(live, "a")["metadata"]["managedFields"] == [{"manager": "slipway/b"}]


def test_an_exported_object_loses_what_the_server_owns():
    exported = marked(body(status={"phase": "x"}), "other", None)
    exported["metadata"].update(uid="1", resourceVersion="2", namespace="old")
    assert applicable(exported, "") == {**body(), "metadata": {"name": "x", "annotations": {}}}


def test_string_data_is_sent_as_data():
    secret = applicable(body("Secret", data={"a": "eA=="}, stringData={"b": "y"}), "default")
    assert secret["data"] == {"a": "eA==", "b": "eQ=="}
    assert "stringData" not in secret


def test_a_secrets_diff_shows_which_key_changed_and_no_value():
    before = body("Secret", data={"same": "VALUE1", "other": "VALUE2"})
    before["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "VALUE2"}
    changes = Changes(with_diff=True)
    changes.note_object("update", Ref.of(before), before, body("Secret", data={"same": "VALUE1", "other": "VALUE3"}))
    assert "VALUE" not in json.dumps(changes.result())
    assert changes.result()["diff"][0]["after"]["data"] == {"same": "(hidden)", "other": "(hidden, changed)"}


def test_host_dns_is_reached_on_its_own_port():
    service, hosts = dns.service_objects("fd00::a", ["fd01::2", "fd01::1"], port=1053)
    assert "selector" not in service["spec"]
    assert [(port["port"], port["targetPort"]) for port in service["spec"]["ports"]] == [
        (53, 1053),
        (53, 1053),
        (9153, 9153),
    ]
    assert (hosts["addressType"], [port["port"] for port in hosts["ports"]]) == ("IPv6", [1053, 1053, 9153])


def test_dns_hosts_must_be_of_the_services_family():
    with pytest.raises(SlipwayError, match="fd01::1 is not an IPv4"):
        dns.service_objects("10.96.0.10", ["fd01::1"], port=1053)


def test_a_new_corefile_rolls_the_pods():
    def template(corefile):
        objects = dns.pod_objects("10.96.0.10", "coredns", 2, corefile)
        return next(each["spec"]["template"] for each in objects if each["kind"] == "Deployment")

    assert template("one") == template("one") != template("two")
