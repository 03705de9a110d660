"""Options of the modules that talk to the Kubernetes API."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The kubeconfig, on the host that runs the module. Its current context is used.
    type: path
    default: /etc/kubernetes/admin.conf
  server:
    description:
      - The API server's URL, in place of the kubeconfig's. The server's certificate must be valid for it.
    type: str
requirements:
  - The Python library C(kubernetes), version 12 or later, on the host that runs the module.
notes:
  - Proxy variables in the environment are not used for the API.
"""
