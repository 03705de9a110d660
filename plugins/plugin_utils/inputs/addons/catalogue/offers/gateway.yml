---
sources:
  chart:
    repository: traefik/traefik-helm-chart
    tag: v41.3.0
    folder: traefik
    sha256: 0cf91440c4b263a8e5c021145baed3f527d4f6015ff50a4c8950773550513b95
  # The release that this chart's Traefik is built for.
  api:
    repository: kubernetes-sigs/gateway-api
    tag: v1.6.1
    folder: config/crd/standard
    sha256: 068bc546ab87b11716b88eb0c74a4c72204114fe24ba3ad04abacae11e880123
options:
  service:
    kind: [load-balancer, node-port]
    default: "{{ 'load-balancer' if 'metallb' in listed else 'node-port' }}"
  tls_secret: {kind: name, default: ""}
  replicas: {kind: count, default: 1}
follows: {metallb: pool}
before:
  api: {src: "{{ sources.api }}"}
chart:
  namespace: gateway
  values:
    # It would call its makers.
    global: {checkNewVersion: false}
    deployment: {replicas: "{{ options.replicas }}"}
    affinity: "{{ off_the_edge }}"
    providers:
      kubernetesGateway: {enabled: true}
    # The cluster may have another default.
    ingressClass: {name: traefik, isDefaultClass: false}
    service:
      spec: {type: "{{ 'NodePort' if options.service == 'node-port' else 'LoadBalancer' }}"}
    ports:
      web: {nodePort: "{{ 30080 if options.service == 'node-port' else none }}"}
      websecure: {nodePort: "{{ 30443 if options.service == 'node-port' else none }}"}
    gateway:
      name: gateway
      listeners:
        web:
          namespacePolicy: {from: All}
        websecure: >-
          {{ {'port': 8443, 'protocol': 'HTTPS', 'namespacePolicy': {'from': 'All'},
          'certificateRefs': [{'name': options.tls_secret}]} if options.tls_secret else none }}
