"""Patch day on five hosts, with a failure and a kill on the way, while a Service keeps answering."""

import json
import shutil

import pytest
from harness import workloads
from harness.killing import kill_at
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "3", "--workers", "2")
HOSTS = ["cp1", "cp2", "cp3", "w1", "w2"]
RECORD = "/var/lib/slipway/maintenance.json"
FILES = {
    "patch.yml": """
- name: Try the mirror
  ansible.builtin.shell: echo the mirror is down >&2; false
  when: inventory_hostname == 'cp2'
- name: Patch
  ansible.builtin.include_tasks: more/patch.yml
""",
    "more/patch.yml": """
- name: Write the notice
  ansible.builtin.template: {src: notice.j2, dest: /etc/notice, mode: "0644"}
- name: Count the visit
  ansible.builtin.shell: echo >> /srv/visits
  check_mode: false
- name: Ask for a reboot
  ansible.builtin.file: {path: /run/reboot-required, state: touch, mode: "0644"}
  when: inventory_hostname in ('cp1', 'w2')
- name: Leave etcd stopped
  ansible.builtin.command: systemctl stop etcd
  when: inventory_hostname == 'cp1'
- name: Reboot at once
  ansible.builtin.reboot: {reboot_command: systemctl reboot, reboot_timeout: 90}
  when: inventory_hostname == 'cp2'
- name: Upgrade HAProxy, and leave the kubelet stopped
  ansible.builtin.shell: cd /usr/sbin; cp -p haproxy new; mv new haproxy; systemctl stop kubelet
  when: inventory_hostname == 'w1'
""",
    "more/templates/notice.j2": "{{ inventory_hostname }} runs {{ ansible_facts.os_family }}\n",
    "count.yml": "- {name: Count the visit, ansible.builtin.shell: echo >> /srv/visits}\n",
    "cut.yml": """
- {name: Stop sshd, ansible.builtin.shell: "systemctl stop ssh; pkill -u lab; sleep 5"}
- {name: Count the visit, ansible.builtin.shell: echo >> /srv/visits}
""",
}


@pytest.fixture(scope="module")
def folder(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("patch day")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    lab.play("site")
    workloads.start_guarded_service(lab)
    return folder


def on_all(lab, script, hosts=HOSTS):
    return [lab.ssh(host, script, check=False) for host in hosts]


def visits(lab, hosts=HOSTS):
    return [int(count) for count in on_all(lab, "cat /srv/visits | wc -l", hosts)]


def boots(lab):
    return dict(zip(HOSTS, on_all(lab, "cat /proc/sys/kernel/random/boot_id"), strict=True))


def cordoned(lab):
    return {node["metadata"]["name"] for node in lab.get("nodes")["items"] if node["spec"].get("unschedulable")}


def leases(lab):
    return [json.loads(text) for text in on_all(lab, "cat /var/lib/slipway/lease.json", HOSTS[:3])]


def test_a_check_says_what_would_be_done_and_does_none_of_it(lab, folder):
    lab.ssh("w2", "touch /run/reboot-required")
    run = lab.play("maintain", "--check", nodes="cp1,w2", maintain_tasks=str(folder / "patch.yml"))
    assert "(Try the mirror, Write the notice, Count the visit, " in run.text
    assert "w2: it would be rebooted whatever the tasks do, since /run/reboot-required exists" in run.text
    lab.ssh("w2", "rm /run/reboot-required")
    assert on_all(lab, f"ls /srv/visits /etc/notice {RECORD}") == [""] * 5 and not cordoned(lab)


def test_five_hosts_are_patched_past_a_failure_and_a_kill_while_a_service_answers(lab, folder):
    file, before, pids = folder / "patch.yml", boots(lab), lab.pids("w1")
    job = {"nodes": "all", "maintain_tasks": str(file)}
    with workloads.polling(lab, "cp3"):
        run = lab.fail(
            "maintain", saying=["cp2 stays cordoned", "'Try the mirror' failed", "the mirror is down"], **job
        )
        assert "cp1: rebooting, since /run/reboot-required exists" in run.text
        assert (visits(lab), cordoned(lab)) == ([1, 0, 0, 0, 0], {"cp2"})
        assert all(lease["released"] for lease in leases(lab))

        file.write_text(file.read_text().replace("; false", ""))
        kill_at(lab, "Note that the host is done", 0, "maintain", **job, maintain_timeout="3h")
        assert visits(lab) == [1, 1, 0, 0, 0]
        now = float(lab.ssh("cp1", "date +%s"))
        assert all(lease["expires"] > now + 3 * 3600 for lease in leases(lab))

        # Another controller has nothing of the first one's.
        other = {"output_dir": str(folder / "out"), "break_lease": True}
        run = lab.play("maintain", **job, **other)
    assert "passed over, since an unfinished `maintain`" in run.text
    assert "The file has changed since it ran on cp1." in run.text
    # The kill may have come before cp2 had noted its end.
    assert visits(lab) == [1, 1 if "cp1, cp2: passed over" in run.text else 2, 1, 1, 1]
    assert on_all(lab, "cat /etc/notice") == [f"{host} runs Debian" for host in HOSTS]
    assert {host for host, boot in boots(lab).items() if boot != before[host]} == {"cp1", "cp2", "w2"}
    renewed = {unit for (_host, unit), pid in lab.pids("w1").items() if pid != pids["w1", unit]}
    assert "kubelet" in renewed and any("haproxy" in unit or "proxy" in unit for unit in renewed - {"kube-proxy"})
    assert "containerd" not in renewed
    assert (lab.ready_nodes(), cordoned(lab)) == (set(HOSTS), set())
    assert on_all(lab, "ls /var/lib/slipway/unproved") == [""] * 5


def test_the_next_job_does_its_hosts_again_in_a_batch_and_leaves_the_operators_cordon(lab, folder):
    lab.kubectl("delete", "poddisruptionbudget", "web")
    # As after a failure, when the operator has put the node back by hand, and later cordons it again.
    lab.kubectl("annotate", "node", "w2", "slipway.k8s/cordoned=true")
    lab.kubectl("cordon", "w2")
    shutil.copy(folder / "count.yml", folder / "patch.yml")
    run = lab.play("maintain", nodes="w1,w2", batch_size=2, maintain_tasks=str(folder / "patch.yml"))
    assert (visits(lab, ["w1", "w2"]), cordoned(lab)) == ([2, 2], {"w2"})
    assert run.output.count("Count the visit] *") == 1 and "passed over" not in run.text
    lab.kubectl("uncordon", "w2")


def test_a_host_that_the_tasks_cut_off_stops_this_run_and_the_next(lab, folder):
    job = {"nodes": "w1,w2", "maintain_tasks": str(folder / "cut.yml")}
    lab.fail("maintain", saying="w1: task_file: It did not come to the end of the task file", **job)
    assert all(lease["released"] for lease in leases(lab)) and cordoned(lab) == {"w1"}
    lab.fail("maintain", saying=["Nothing was changed", "w1: unreachable", "--limit '!w1'"], **job)
    lab.power("reboot", "w1")
    assert visits(lab, ["w1", "w2"]) == [2, 2]
    eventually(lambda: "w1" in lab.ready_nodes(), "w1 is back")
    assert "cut.yml, so it may be half patched. This run puts it back in service" in lab.play("site").text
    assert not cordoned(lab)
