"""Charts made for a test, and the real helm to look at their releases."""

import json

import yaml
from labkit import upstream

from harness.lab import call


def write_chart(folder, templates, *, crds=(), values=None, version="1.0.0"):
    """`templates` are objects, or the text of a template."""
    for inner, bodies in (("templates", templates), ("crds", crds)):
        (folder / inner).mkdir(parents=True, exist_ok=True)
        for old in (folder / inner).iterdir():
            old.unlink()
        for number, body in enumerate(bodies):
            text = body if isinstance(body, str) else yaml.safe_dump(body, width=1000)
            (folder / inner / f"{number}.yaml").write_text(text)
    (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": folder.name, "version": version}))
    (folder / "values.yaml").write_text(yaml.safe_dump(values or {}))
    return str(folder)


def when(value, body):
    """A template that gives the object only if that value is true."""
    return f"{{{{- if .Values.{value} }}}}\n{yaml.safe_dump(body, width=1000)}{{{{- end }}}}\n"


def program():
    return upstream.fetch_tool("helm") / "helm"


class Helm:
    def __init__(self, kubeconfig, home, *prefix):
        """`prefix` is the command that leads to where the API can be reached."""
        folders = [f"{name}={home}" for name in ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "KUBECACHEDIR")]
        self.command = [*prefix, "env", *folders, str(program()), f"--kubeconfig={kubeconfig}"]

    def __call__(self, *words, **options):
        return call(*self.command, *map(str, words), **options).stdout

    def history(self, namespace, name):
        """The status of each revision."""
        said = self("history", name, f"--namespace={namespace}", "--output=json", check=False)
        return [each["status"] for each in json.loads(said or "[]")]

    def values(self, namespace, name):
        return json.loads(self("get", "values", name, f"--namespace={namespace}", "--output=json"))
