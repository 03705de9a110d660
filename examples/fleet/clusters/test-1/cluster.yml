---
alias: Test bench
account: platform
environment: test
channel: stable
lifecycle: requested
