---
ip: 10.9.0.2
node_labels: {region: SOUTH, fast: true}
