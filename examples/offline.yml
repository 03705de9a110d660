---
# A site without a way to the internet. The playbook `bundle` makes the archive, on a machine that has one.
all:
  vars:
    ansible_user: admin
    slipway_cluster_name: plant
    # Named, so that the bundle and the cluster agree whichever release of Slipway reads this.
    slipway_kubernetes_version: "1.36.7"
    # What `bundle` writes, and what `site` installs from.
    slipway_bundle_file: /srv/slipway/plant.tar
    slipway_bundle: /srv/slipway/plant.tar
    slipway_bundle_images: [docker.io/library/busybox:1.37]
    slipway_dns_upstreams: [198.51.100.53]
    # Any other image comes from the site's own registry.
    slipway_registries:
      docker.io:
        mirrors: [https://registry.plant.example]
  children:
    control_plane:
      hosts:
        cp1: {ansible_host: 198.51.100.11}
        cp2: {ansible_host: 198.51.100.12}
        cp3: {ansible_host: 198.51.100.13}
    worker:
      hosts:
        w1: {ansible_host: 198.51.100.31}
        w2: {ansible_host: 198.51.100.32}
