---
# A web server and its client for `make demo`, on different workers when there are two.
# They meet the Pod Security level `restricted`.
apiVersion: v1
kind: Namespace
metadata:
  name: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scripts
  namespace: demo
data:
  serve-hello: |
    echo "Hello from $(hostname) on $NODE" > /tmp/index.html
    exec httpd -f -v -p 8080 -h /tmp
  call-hello: |
    echo "Calling the Service hello from $(hostname) on $NODE"
    for attempt in $(seq 20); do
      printf 'GET / HTTP/1.0\r\n\r\n' | timeout 5 nc hello 80 2> /tmp/error | grep Hello && exit 0
      sleep 1
    done
    echo "No answer after $attempt attempts: $(cat /tmp/error)" >&2
    exit 1
---
apiVersion: v1
kind: Service
metadata:
  name: hello
  namespace: demo
spec:
  selector: {app: hello}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
  namespace: demo
spec:
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: client}
      containers:
        - name: hello
          image: lab.local/busybox:1
          command: [sh, /demo/serve-hello]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: scripts, mountPath: /demo}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scripts, configMap: {name: scripts}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
  namespace: demo
spec:
  selector:
    matchLabels: {app: client}
  template:
    metadata:
      labels: {app: client}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: hello}
      containers:
        - name: client
          image: lab.local/busybox:1
          command: [sleep, "2147483647"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: scripts, mountPath: /demo}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scripts, configMap: {name: scripts}}
        - {name: tmp, emptyDir: {}}
