---
# The image for AWX jobs. The collection is not in it: it is the AWX project.
version: 3
images:
  base_image:
    name: docker.io/library/almalinux:9
dependencies:
  # The distribution's default Python is too old for ansible-core.
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core
  ansible_runner:
    package_pip: ansible-runner
  python: ../../requirements.txt
  system: ../../bindep.txt
