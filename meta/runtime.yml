---
requires_ansible: ">=2.16.1"
plugin_routing:
  modules:
    # Modules without an action plugin of their own name.
    cluster_access: &bounded {action_plugin: slipway.k8s.bounded}
    coredns: *bounded
    edge_nodes: *bounded
    etcd: *bounded
    kubelet_redirect: *bounded
    loadbalance: *bounded
    network: *bounded
    yurthub: *bounded
