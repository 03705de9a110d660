---
cluster-id: shop
username: deploy
password: "0123"
private-key-path: /home/deploy/.ssh/shop
masters:
  - name: cp1
    ip: 192.0.2.11
    port: 22
    arch: amd64
  - name: cp2
    ip: 192.0.2.12
    port: 22
    arch: amd64
workers:
  - name: cp2
    ip: 192.0.2.12
    port: 22
    arch: amd64
  - name: w1
    ip: 192.0.2.21
    port: 2222
    arch: arm64
etcds:
  - name: db1
    ip: 192.0.2.31
    port: 22
    arch: amd64
loadbalance:
  name: lb1
  ip: 192.0.2.41
  port: 22
  arch: amd64
  bind-port: 9443
external-ca: true
external-ca-path: /srv/shop/ca
service:
  cidr: 10.40.0.0/16
  dnsaddr: 10.40.0.53
  gateway: 10.40.0.1
network:
  podcidr: 10.50.0.0/16
  plugin: calico
apiserver-endpoint: api.shop.example:9443
apiserver-cert-sans:
  dnsnames:
    - shop.example
  ips:
    - 198.51.100.7
apiserver-timeout: 120s
dns-vip: 10.40.0.53
dns-domain: shop.local
runtime: containerd
runtime-endpoint: unix:///run/containerd/containerd.sock
registry-mirrors:
  - https://mirror.shop.example
insecure-registries:
  - images.shop.example:5000
config-extra-args:
  - name: etcd
    extra-args:
      ETCD_HEARTBEAT_INTERVAL: 250
  - name: kubelet
    extra-args:
      --max-pods: 200
      --network-plugin: cni
open-ports:
  worker:
    - port: 179
      protocol: tcp
    - port: 4789
      protocol: udp
install:
  package-source:
    type: tar.gz
    srcpath:
      amd64: /srv/shop/packages-amd64.tar.gz
      arm64: /srv/shop/packages-arm64.tar.gz
  etcd:
    - name: etcd,etcdctl,etcdutl
      type: bin
      dst: /usr/bin
  loadbalance:
    - name: nginx,libxslt
      type: pkg
  image:
    - name: images.tar
      type: image
  addition:
    master:
      - name: calico.yaml
        type: yaml
    worker:
      - name: socat
        type: repo
      - name: mount-disks.sh
        type: shell
        schedule: prejoin
        timeout: 1m30s
