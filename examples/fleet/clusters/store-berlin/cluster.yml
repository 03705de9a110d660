---
alias: Berlin store
account: retail
environment: production
channel: stable
lifecycle: requested
update_block: false
