---
# A cluster that something else built. The fleet only converts its nodes.
alias: Lyon factory
account: factories
environment: production
provider: edge
labels: {region: south, kind: factory}
window: {days: [Sat, Sun], timezone: Europe/Paris}
lifecycle: requested
update_block: its kubeconfig is not on the controller yet
