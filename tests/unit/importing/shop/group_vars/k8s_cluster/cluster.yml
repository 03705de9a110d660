---
kube_version: v1.34.3
cluster_name: "{{ region }}.internal"
kube_pods_subnet: 10.50.0.0/16
kube_network_plugin: flannel
kube_proxy_mode: nftables
kubeadm_certificate_key: "{{ lookup('password', credentials_dir + '/key.creds') }}"
kube_script_dir: "{{ bin_dir }}/scripts"
kubelet_max_pods: 200
cilium_tunnel_mode: vxlan
metrics_server_enabled: true
node_labels:
  region: "{{ region | upper }}"
kube_kubeadm_apiserver_extra_args:
  max-requests-inflight: 800
  insecure-port: 0
