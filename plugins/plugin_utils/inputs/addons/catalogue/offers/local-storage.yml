---
sources:
  chart:
    repository: rancher/local-path-provisioner
    tag: v0.0.37
    folder: deploy/chart/local-path-provisioner
    sha256: e0fbaef98ba7f46c5c48ee7a10c1fa5d070942f13b3cb65ae3e76fd43bbbe9ee
options:
  path: {kind: folder, default: /opt/local-path-provisioner}
  class: {kind: name, default: local-path}
  default: {kind: boolean, default: true}
  reclaim: {kind: [delete, retain], default: delete}
before:
  namespace:
    definition:
      apiVersion: v1
      kind: Namespace
      # The pods that make and delete a volume's folder mount the host's.
      metadata: {name: local-path-storage, labels: {pod-security.kubernetes.io/enforce: privileged}}
chart:
  namespace: local-path-storage
  values:
    # The chart's own is `latest`.
    helperImage: {repository: docker.io/library/busybox, tag: 1.37.0}
    nodePathMap:
      - {node: DEFAULT_PATH_FOR_NON_LISTED_NODES, paths: ["{{ options.path }}"]}
    storageClass:
      name: "{{ options.class }}"
      defaultClass: "{{ options.default }}"
      reclaimPolicy: "{{ options.reclaim | capitalize }}"
      # Volumes name it, so it must not depend on the entry's name.
      provisionerName: rancher.io/local-path
      # Unlike a hostPath volume, a local one gets its pod's fsGroup.
      defaultVolumeType: local
    affinity: "{{ off_the_edge }}"
images:
  - docker.io/library/busybox:1.37.0
