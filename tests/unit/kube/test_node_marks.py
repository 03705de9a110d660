from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.node_marks import ANNOTATION, marks_patch

OURS = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
THEIRS = {"key": "dedicated", "effect": "NoExecute", "timeAdded": "2025-01-01T00:00:00Z"}


def node():
    return {"metadata": {"name": "n", "labels": {"theirs": "1"}, "annotations": {}}, "spec": {"taints": [THEIRS]}}


def settled(live, labels, taints):
    patch = marks_patch(live, labels, taints)
    for part, values in patch["metadata"].items():
        merged = {**live["metadata"][part], **values}
        live["metadata"][part] = {key: value for key, value in merged.items() if value is not None}
    live["spec"] = patch["spec"]
    assert marks_patch(live, labels, taints) is None
    return live


def test_nothing_wanted_changes_nothing():
    assert marks_patch(node(), {}, []) is None


def test_only_what_left_the_inventory_is_removed():
    live = settled(node(), {"ours": "1"}, [OURS])
    assert live["spec"]["taints"] == [THEIRS, OURS]
    assert settled(live, {}, []) == node()


def test_a_taints_value_changes_in_place():
    live = settled(settled(node(), {}, [OURS]), {}, [{**OURS, "value": None}])
    assert live["spec"]["taints"] == [THEIRS, {"key": "dedicated", "effect": "NoSchedule"}]


def test_a_matching_taint_keeps_its_time():
    assert settled(node(), {}, [{"key": "dedicated", "effect": "NoExecute", "value": ""}])["spec"]["taints"] == [THEIRS]


def test_yaml_values_become_strings():
    labels = settled(node(), {"gpu": True, "rack": 0, "role": None}, [])["metadata"]["labels"]
    assert labels == {"theirs": "1", "gpu": "true", "rack": "0", "role": ""}


def test_a_damaged_memory_removes_nothing():
    live = settled(node(), {"ours": "1"}, [OURS])
    live["metadata"]["annotations"][ANNOTATION] = "{"
    assert marks_patch(live, {}, []) is None
