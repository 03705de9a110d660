---
requires_ansible: ">=2.19.0"
plugin_routing:
  modules:
    # Modules without an action plugin of their own name.
    coredns: &api {action_plugin: slipway.k8s.api_step}
    drain: *api
    stale_pods: *api
    control_plane: &step {action_plugin: slipway.k8s.step}
    backup_schedule: *step
    etcd: *step
    etcd_members: *step
    etcd_upkeep: *step
    evictions: *step
    kube_client: *step
    kubelet_redirect: *step
    loadbalance: *step
    network: *step
    open_ports: *step
    preparation: *step
    runtime: *step
    secrets: *step
    software: *step
    verify: *step
    worker: *step
