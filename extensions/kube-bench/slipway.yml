---
# Where kube-bench finds things on Slipway's hosts. docs/hardening.md says how to use it.

# This becomes the benchmark's config.yaml.
config:
  master:
    apiserver:
      confs: [/etc/systemd/system/kube-apiserver.service]
    controllermanager:
      confs: [/etc/systemd/system/kube-controller-manager.service]
    scheduler:
      confs: [/etc/systemd/system/kube-scheduler.service]
    etcd:
      confs: [/etc/systemd/system/etcd.service]
  etcd:
    etcd:
      confs: [/etc/systemd/system/etcd.service]
  node:
    kubelet:
      svc: [/etc/systemd/system/kubelet.service]
      confs: [/var/lib/kubelet/config.yaml]
    proxy:
      confs: [/etc/kubernetes/kube-proxy.yaml]
      kubeconfig: [/etc/kubernetes/kube-proxy.conf]

# The commands that fetch a check's evidence, where no path in config.yaml can redirect them.
checks:
  # The authorizers are in a file, and the API server refuses --authorization-mode beside that.
  - ids: [1.2.6, 1.2.7, 1.2.8]
    audit: |
      words=$(tr '\0' '\n' < "/proc/$(systemctl show --value --property MainPID kube-apiserver)/cmdline")
      file=$(echo "$words" | sed -n 's/^--authorization-config=//p')
      if [ -z "$file" ]; then echo "$words"; exit; fi
      sed 's/#.*//' "$file" | grep -oE 'type\W+(Node|RBAC|Webhook|ABAC|AlwaysAllow|AlwaysDeny)\b' |
        grep -oE '\w+$' | paste -sd, | sed 's/^/--authorization-mode=/'
  # The file is JSON, so the first provider is not on the line after the word.
  - ids: [1.2.28]
    audit: |
      words=$(tr '\0' '\n' < "/proc/$(systemctl show --value --property MainPID kube-apiserver)/cmdline")
      file=$(echo "$words" | sed -n 's/^--encryption-provider-config=//p')
      sed 's/#.*//' "$file" | tr -d '\n' | grep -oE 'providers\W+\w+' | grep -oE '\w+$' | sed 's/^/provider=/'
  # The address is in kube-proxy's configuration, not in its kubeconfig.
  - ids: [4.3.1]
    audit_config: cat $proxyconf
