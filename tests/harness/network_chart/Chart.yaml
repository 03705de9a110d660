---
apiVersion: v2
name: lab-network
version: 1.0.0
description: A pod network and a Service proxy in pods, as a chart such as Cilium's brings them.
