---
# ansible-playbook playbooks/fleet.yml --extra-vars @examples/fleet/fleet.yml --check
slipway_fleet_dir: examples/fleet/clusters
slipway_fleet_environments: [test, production]
# A version must stay healthy this long on a cluster before it counts for the next environment.
slipway_fleet_soak: 30m
slipway_fleet_channels:
  # From git: {git: "https://git.example.com/platform/fleet.git", revision: main, path: channel}
  stable: {folder: ../channel}
