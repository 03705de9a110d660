---
# On a running lab: tools/lab run molecule test
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
scenario:
  test_sequence: [check, converge, idempotence, verify, cleanup]
