---
alias: Berlin store
account: retail
environment: production
channel: stable
lifecycle: requested
labels: {region: north, kind: store}
window: Mon-Sat 22:00-05:00 Europe/Berlin
update_block: false
