"""The objects of a network plugin that Slipway does not know."""

from pathlib import Path

from harness import workloads

NAME = "lab-network"


def python_pod(script, *arguments, **folders):
    """The spec of a pod that runs a script of this folder on its host's network, with its host's Python."""
    borrowed = {"usr": "/usr", "lib": "/lib", "lib64": "/lib64"}
    mounted = {**borrowed, **folders}
    container = {
        "name": script,
        "image": workloads.IMAGE,
        "command": ["/usr/bin/python3", "-c", Path(__file__).with_name(f"{script}.py").read_text(), *arguments],
        "volumeMounts": [{"name": name, "mountPath": at, "readOnly": name in borrowed} for name, at in mounted.items()],
    }
    return {
        "hostNetwork": True,
        "priorityClassName": "system-node-critical",
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [
            {"name": name, "hostPath": {"path": at, "type": "DirectoryOrCreate"}} for name, at in mounted.items()
        ],
    }


def install(lab):
    metadata, labels = {"name": NAME, "namespace": "kube-system"}, {"app": NAME}
    pod = python_pod("router", config="/etc/cni/net.d")
    pod.update(serviceAccountName=NAME, tolerations=[{"operator": "Exists"}])
    pod["containers"][0].update(
        env=[{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        securityContext={"capabilities": {"add": ["NET_ADMIN"]}},
    )
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": NAME}}
    workloads.apply(
        lab,
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {**rbac, "kind": "ClusterRole", "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]},
        {
            **rbac,
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": NAME},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        },
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": metadata,
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        },
    )
