#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep a set of manifests and charts applied."""

from __future__ import annotations

DOCUMENTATION = r"""
module: addons
short_description: Keep a set of Kubernetes manifests and Helm charts applied
description:
  - Applies manifests by server-side apply, in an order that works, and waits until their workloads are ready.
  - All objects pass a server-side dry run first. Those that need the set's own Namespaces or CRDs pass it once these
    exist.
  - A Job runs once for each change of its template. Helm's install and upgrade hooks run on those occasions, and its
    other hooks are left out.
  - Deletes the objects that the set created and no longer lists, and names each in a warning.
  - Installs and upgrades charts as Helm releases, and removes those that it installed and no longer lists. It brings
    helm along, as C(site) does.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.kube
options:
  name:
    description:
      - The set's name, a DNS label. Each set prunes only its own objects.
    type: str
    default: addons
  manifests:
    description:
      - Each entry is a file or folder on the controller, an HTTP or HTTPS URL, or a map.
      - A map has either C(src), which is one of those, or an inline C(definition). It may also have C(namespace)
        (for objects that name none), C(wait), C(checksum) (SHA-256), C(template) and C(vars).
      - A folder gives its C(.yml), C(.yaml), C(.json) and C(.j2) files in order of name. C(.j2) files are templates.
      - A map may instead have C(chart) or C(kustomization), and any map may have C(name) and C(after), as in
        C(slipway_addons).
    type: list
    elements: raw
  objects:
    description:
      - The objects as a JSON list. The action plugin fills this in from O(manifests).
    type: str
  order:
    description:
      - The charts, and which entry follows which, as JSON. The action plugin fills this in from O(manifests).
    type: str
  helm:
    description:
      - The path of helm on the host. The action plugin fills this in once a release must change.
    type: path
  without_helm:
    description:
      - Leave the releases alone. The action plugin fills this in if it cannot get helm for O(state=absent).
    type: bool
    default: false
  variable:
    description:
      - The inventory variable that lists the charts. Slipway's playbooks fill this in.
    type: str
  keep:
    description:
      - For each inventory variable whose objects must not be pruned, the reason. The action plugin fills this in.
    type: dict
  wait:
    description:
      - Wait until applied objects are ready and deleted ones are gone.
      - An object opts out with the annotation C(slipway.k8s/wait) set to V(false).
    type: bool
    default: true
  prune_protected:
    description:
      - Also delete Namespaces, CustomResourceDefinitions, PersistentVolumeClaims and PersistentVolumes
        that have left the set, and with them all that they hold.
      - The same goes for objects with the annotation C(helm.sh/resource-policy) set to V(keep).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Keep the shop's manifests applied
  hosts: localhost
  gather_facts: false
  vars:
    kubeconfig: ~/.kube/config
    folder: manifests/shop
  tasks:
    - name: Apply a folder, in a namespace of its own
      slipway.k8s.addons:
        kubeconfig: "{{ kubeconfig }}"
        name: shop
        manifests:
          - src: "{{ folder }}"
            namespace: shop
          - definition: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [create Deployment monitoring/dashboard]
spared:
  description: Objects that have left the set and stay until O(prune_protected) is set.
  returned: success
  type: list
  elements: str
  sample: [Namespace monitoring]
"""

from ..module_utils.entry import STATE_OPTION, run_module
from ..module_utils.kube.addons.module import reconcile_addons
from ..module_utils.kube.api.client import KUBE_OPTIONS

OPTIONS = {
    **KUBE_OPTIONS,
    **STATE_OPTION,
    "name": {"type": "str", "default": "addons"},
    "manifests": {"type": "list", "elements": "raw"},
    "objects": {"type": "str", "no_log": True},
    "order": {"type": "str", "no_log": True},
    "helm": {"type": "path"},
    "without_helm": {"type": "bool", "default": False},
    "variable": {"type": "str"},
    "keep": {"type": "dict"},
    "wait": {"type": "bool", "default": True},
    "prune_protected": {"type": "bool", "default": False},
}


work = reconcile_addons


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
