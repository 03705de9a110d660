---
region: north
kube_pods_subnet: 10.1.0.0/16  # k8s_cluster wins
upstream_dns_servers: [192.0.2.53]
containerd_registries_mirrors:
  - prefix: docker.io
    mirrors:
      - {host: "https://cache.example.test", capabilities: [pull], skip_verify: true}
wall_colour: green
