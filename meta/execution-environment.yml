---
# What ansible-builder adds to any image that holds this collection. Paths count from the collection's root.
version: 1
dependencies:
  python: requirements.txt
  system: bindep.txt
