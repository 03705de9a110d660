---
# It verifies each kubelet with the cluster's CA, which has signed their serving certificates.
sources:
  chart:
    repository: kubernetes-sigs/metrics-server
    tag: metrics-server-helm-chart-3.13.1
    folder: charts/metrics-server
    sha256: 2bfd2aa122b4959d4a1589220b79149bcdea56d379d0abd5c2af78f144497f48
options:
  replicas: {kind: count, default: 1}
chart:
  namespace: kube-system
  values:
    replicas: "{{ options.replicas }}"
    podDisruptionBudget: "{{ {'enabled': true, 'maxUnavailable': 1} if options.replicas > 1 else none }}"
    affinity: "{{ off_the_edge }}"
