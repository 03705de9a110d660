"""Manifests as people publish them, and the module `addons` in a playbook of one task."""

import json

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import DRAIN

from harness import steps, workloads
from harness.lab import OUTPUT, ROOT, Run


class Module:
    def __init__(self, lab, folder, name, **arguments):
        self._lab, self._folder, self._name = lab, folder, name
        self._arguments = {"kubeconfig": str(OUTPUT / "admin.conf"), **arguments}

    def attempt(self, *options, **arguments):
        given = {**self._arguments, **arguments}
        task = dict([steps.call(DRAIN, **given)]) if self._name == "drain" else {f"slipway.k8s.{self._name}": given}
        playbook = self._folder / "mine.yml"
        playbook.write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
        collections = f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}"
        done = self._lab.run("env", collections, "ansible-playbook", playbook, *options, check=False)
        assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
        return Run(done.returncode, done.stdout + done.stderr, None)


class Set(Module):
    """All objects of a call are in one file, as a rendered chart has them."""

    def __init__(self, lab, folder, name):
        super().__init__(lab, folder, "addons", timeout=60)
        self._arguments["name"] = name

    def apply(self, *objects, check=False, fails=False, **arguments):
        file = self._folder / "objects.json"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        run = self.attempt(*(["--check"] if check else []), **{"manifests": [str(file)], **arguments})
        assert bool(run.status) == fails, run.output
        return run


def thing(kind, name, api_version="v1", namespace=None, **more):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **more}


def job(name, script, **spec):
    """The script finds the host's /srv/jobs at /out."""
    container = {"name": "main", "image": workloads.IMAGE, "command": ["sh", "-c", script]}
    pod = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "nodeName": "cp1",
        "containers": [{**container, "volumeMounts": [{"name": "out", "mountPath": "/out"}]}],
        "volumes": [{"name": "out", "hostPath": {"path": "/srv/jobs", "type": "DirectoryOrCreate"}}],
    }
    return thing("Job", name, "batch/v1", spec={"backoffLimit": 0, "template": {"spec": pod}, **spec})


def hook(body, events, weight=None, policy=None):
    given = {"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}
    annotations = {key: str(value) for key, value in given.items() if value is not None}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def dead_webhook(name, *resources, **client_config):
    service = {"name": "nobody", "namespace": "default"}
    webhook = {
        "name": f"{name}.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": service, **client_config},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": list(resources)}],
    }
    return thing("ValidatingWebhookConfiguration", name, "admissionregistration.k8s.io/v1", webhooks=[webhook])


def definition(kind, **properties):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    spec = {
        "group": "example.test",
        "scope": "Namespaced",
        "names": {"plural": f"{kind.lower()}s", "kind": kind},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    return thing("CustomResourceDefinition", f"{kind.lower()}s.example.test", "apiextensions.k8s.io/v1", spec=spec)
