---
requires_ansible: ">=2.19.0"
plugin_routing:
  modules:
    # Modules without an action plugin of their own name.
    cluster_access: &api {action_plugin: slipway.k8s.api_step}
    coredns: *api
    drain: *api
    control_plane: &step {action_plugin: slipway.k8s.step}
    etcd: *step
    etcd_members: *step
    kube_client: *step
    loadbalance: *step
    network: *step
    preparation: *step
    runtime: *step
    secrets: *step
    verify: *step
    worker: *step
