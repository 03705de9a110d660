apiVersion: v1
kind: ServiceAccount
metadata: {name: lab-network}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-network}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: lab-network, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-network}
spec:
  selector: {matchLabels: {app: lab-network}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata: {labels: {app: lab-network}}
    spec:
      hostNetwork: true
      serviceAccountName: lab-network
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      volumes: [{name: config, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      initContainers:
        - name: bridge
          image: {{ .Values.shellImage }}
          securityContext: {privileged: true}
          volumeMounts: [{name: config, mountPath: /config}]
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -ec
            # A host's pods have the range with the last number of its address.
            - |
              for other in {{ join " " .Values.addresses }}; do
                [ $other = $ADDRESS ] || ip route replace 10.244.${other##*.}.0/24 via $other
              done
              cat > /config/draft <<END
              {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "lab0",
               "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.${ADDRESS##*.}.0/24"}}]}
              END
              mv /config/draft /config/10-lab.conflist
      containers:
        - name: proxy
          image: {{ .Values.proxyImage }}
          securityContext: {privileged: true}
          env:
            - {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.apiHost | quote }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.apiPort | quote }}}
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          # The size of the conntrack table is the machine's to set.
          command: [kube-proxy, --hostname-override=$(NODE), --conntrack-max-per-core=0, {{ .Values.flag | quote }}]
          readinessProbe: {httpGet: {path: /livez, port: 10256}, periodSeconds: 2}
---
# It needs a node, and the network that this chart brings.
apiVersion: batch/v1
kind: Job
metadata:
  name: lab-network-hook
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: {{ .Values.shellImage }}, command: ["true"]}]
