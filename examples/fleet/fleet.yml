---
# ansible-playbook playbooks/fleet.yml --extra-vars @examples/fleet/fleet.yml --check
slipway_fleet_dir: examples/fleet/clusters
slipway_fleet_environments: [test, production]
slipway_fleet_channels:
  # From git: {git: "https://git.example.com/platform/fleet.git", revision: main, path: channel}
  stable: {folder: ../channel}
