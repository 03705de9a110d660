---
sources:
  chart:
    repository: metallb/metallb
    tag: v0.16.1
    folder: charts/metallb
    sha256: 540da297a45f96b7bf135d97fc6ed0e75d3e3bdfc36470a238fc2671e8366520
options:
  pool: {kind: pool}
before:
  namespace:
    definition:
      apiVersion: v1
      kind: Namespace
      # The speakers answer ARP and NDP in their hosts' network.
      metadata: {name: metallb-system, labels: {pod-security.kubernetes.io/enforce: privileged}}
chart:
  namespace: metallb-system
  values:
    # FRR is only for BGP.
    frrk8s: {enabled: false}
    controller: {affinity: "{{ off_the_edge }}"}
    speaker: {affinity: "{{ off_the_edge }}"}
afterwards:
  pool:
    definition:
      - apiVersion: metallb.io/v1beta1
        kind: IPAddressPool
        metadata: {name: default, namespace: metallb-system}
        spec: {addresses: "{{ options.pool }}", avoidBuggyIPs: true}
      - apiVersion: metallb.io/v1beta1
        kind: L2Advertisement
        metadata: {name: default, namespace: metallb-system}
        spec: {ipAddressPools: [default]}
