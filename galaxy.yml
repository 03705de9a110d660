---
namespace: slipway
name: k8s
version: 0.1.0
readme: README.md
description: Build and run Kubernetes clusters on your own machines.
authors:
  - The Slipway maintainers
license:
  - GPL-3.0-or-later
# Galaxy refuses a collection without one. Put the real address here before publishing.
repository: https://example.org/slipway/k8s
tags:
  - infrastructure
  - kubernetes
  - linux
build_ignore:
  - ".*"
  - collections
  - extensions/molecule
  - Makefile
  - playbooks/collections
  - pyproject.toml
  - requirements-dev.*
  - tests
  - tools
