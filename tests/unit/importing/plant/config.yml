---
CLUSTER_NAME: plant
K8S_VER: "1.34.3"
MAX_PODS: 90
ETCD_DATA_DIR: /data/etcd
MASTER_CERT_HOSTS: ["api.{{ CLUSTER_NAME }}.example.test"]
prom_install: "yes"
