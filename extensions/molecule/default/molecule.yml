---
# On a running lab: tools/lab run molecule test
prerun: false
ansible:
  env:
    ANSIBLE_DEPRECATION_WARNINGS: "true"
  executor:
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
scenario:
  test_sequence: [check, converge, idempotence, verify, cleanup]
