---
sources:
  chart:
    repository: cert-manager/cert-manager
    tag: v1.21.1
    folder: deploy/charts/cert-manager
    sha256: 71c2591994b2d8231757996ad3e7fc27cd5e60038e831428e03eb2ea957bbffc
options:
  gateway_api: {kind: boolean, default: "{{ 'gateway' in listed }}"}
  dns01_servers: {kind: name servers, default: []}
# It looks for the Gateway API only as it starts.
follows: {gateway: api}
chart:
  # Upstream fills these in when it packages the chart.
  metadata: {version: v1.21.1, appVersion: v1.21.1}
  namespace: cert-manager
  values:
    crds: {enabled: true}
    config: "{{ {'gatewayAPI': {'enabled': true}} if options.gateway_api else none }}"
    dns01RecursiveNameservers: "{{ options.dns01_servers | join(',') }}"
    dns01RecursiveNameserversOnly: "{{ options.dns01_servers != [] }}"
    affinity: "{{ off_the_edge }}"
    webhook: {affinity: "{{ off_the_edge }}"}
    cainjector: {affinity: "{{ off_the_edge }}"}
images:
  - quay.io/jetstack/cert-manager-acmesolver:v1.21.1
