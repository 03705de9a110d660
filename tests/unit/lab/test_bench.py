import json
import os
import subprocess
import sys
import tarfile
from unittest import mock

import pytest
from benchkit import baseline, baseline_files, cluster, growth, meters, options, race, tables
from labkit import cli, latency

PARTS = ("runs", "upgrade", "fleet")


def cost(seconds):
    return cluster.Cost(seconds, 1.0, 80.0, 2.0, 3.0, 1.0)


def deploys(*pairs):
    return [{("kubeadm", race.DEPLOY): cost(theirs), ("Slipway", race.DEPLOY): cost(ours)} for theirs, ours in pairs]


def test_a_ratio_is_taken_within_each_round():
    # The medians' own ratio, 50 / 70, would miss the target.
    (ratio,) = race.ratios(deploys((60, 36), (100, 60), (70, 50)))
    assert ratio == (race.DEPLOY, "kubeadm's", "0.60 (0.60 to 0.71)", "0.65", "yes")


def test_a_ratio_that_only_rounds_to_its_target_does_not_hold():
    assert next(race.ratios(deploys((100, 65.4))))[2:] == ("0.65", "0.65", "NO")


def test_one_side_alone_has_only_the_ratios_to_its_pings(capsys):
    seconds = {race.BARE_PING: 2, race.DEPLOY: 50, race.PING: 3, race.AGAIN: 5}
    rounds = [{("Slipway", run): cost(each) for run, each in seconds.items()}]
    assert [ratio[1:] for ratio in race.ratios(rounds)] == [
        (race.BARE_PING, "2.50", "2", "NO"),
        (race.PING, "1.67", "2", "yes"),
    ]
    race.print_tables(rounds)
    assert "| Fresh deploy | Slipway | 50.0 | 1.0 | 80.0 | 2.0 | 3.0 |  |" in capsys.readouterr().out


def test_re_runs_alternate_with_pings_and_the_first_has_a_row_of_its_own():
    hosts = mock.create_autospec(cluster.Hosts, instance=True)
    hosts.servers, hosts.workers = ["cp1"], ["w1"]
    hosts.far_away.return_value.__enter__.return_value = 50.0
    seconds = {"ping-1": 3, "ping-2": 1, "ping-3": 2, "re-run-1": 9, "re-run-2": 5, "re-run-3": 4}
    hosts.ping.side_effect = hosts.play.side_effect = lambda name, *_words, **_options: cost(seconds.get(name, 0))
    found = dict(race._slipway_runs(hosts, None))
    assert [found[run].seconds for run in (race.PING, race.AGAIN, race.FIRST_AGAIN)] == [2, 5, 9]
    order = [call.args[0] for call in hosts.method_calls if call.args[0] in seconds]
    assert order == ["ping-1", "re-run-1", "ping-2", "re-run-2", "ping-3", "re-run-3"]


def test_the_baselines_upgrade_waits_for_the_api_and_tries_again_but_not_for_ever():
    script = mock.create_autospec(baseline.Baseline, instance=True)
    script._servers = ["cp1", "cp2"]
    job = mock.Mock(side_effect=[SystemExit("refused"), None])
    baseline.Baseline._across_restarts(script, job)
    assert (job.call_count, script._api_is_ready.call_args_list) == (2, [mock.call("cp1")])
    with pytest.raises(SystemExit, match="broken"):
        baseline.Baseline._across_restarts(script, lambda: sys.exit("broken"))


def test_the_sides_take_turns_to_go_first():
    assert [race.turns(options.SIDES, number)[0] for number in range(3)] == ["kubeadm", "Slipway", "kubeadm"]


def test_the_conditions_say_whether_policy_is_enforced(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_PROGRAMS", str(tmp_path))
    assert "WITHOUT kube-router" in race.conditions()
    (tmp_path / "kube_router/2.11.1").mkdir(parents=True)
    (tmp_path / "kube_router/2.11.1/kube-router").touch()
    assert "with kube-router" in race.conditions()


def test_a_spread_is_the_median_and_the_range():
    assert tables.spread([9.0, 1.0, 2.0]) == "2.0 (1.0 to 9.0)"


def test_slopes_are_for_each_further_worker():
    sizes = [growth.Size(2, 90, 0.5, 2, 5, 3, 1), growth.Size(10, 80, 0.9, 4, 13, 5, 5)]
    assert list(growth.slopes(sizes)) == [("2 to 10", pytest.approx([10, 0.05, 0.25, 1, 0.25, 0.5]))]


def test_without_options_everything_runs_three_times():
    given = options.parse([], PARTS)
    assert (given.parts, given.rounds, given.sides, given.workers) == ([*PARTS], 3, [*options.SIDES], [2, 10, 20])


def test_options_choose_less():
    given = options.parse(["fleet", "--rounds=1", "--side=Slipway", "--workers=3", "--workers=1"], PARTS)
    assert (given.parts, given.rounds, given.sides, given.workers) == (["fleet"], 1, ["Slipway"], [1, 3])


@pytest.mark.parametrize(
    ("word", "message"),
    [("run", "no part run; the parts are runs"), ("--rounds=0", "0 is not a whole number"), ("--side=kops", "kops")],
)
def test_a_slip_is_named(word, message, capsys):
    with pytest.raises(SystemExit):
        options.parse([word], PARTS)
    assert message in capsys.readouterr().err


def test_the_clock_stops_when_all_nodes_are_ready_at_once():
    lines = iter(["a True v1.34.3", "b  v1.34.3", "a False v1.34.3", "", "b True v1.34.3", "a True v1.34.3+x", "later"])
    assert not baseline.unready(lines, ["a", "b"], "1.34.3")
    assert list(lines) == ["later"]


def test_a_node_with_another_version_or_no_line_is_not_ready():
    assert baseline.unready(["a True v1.34.30", "other True v1.34.3"], ["a", "b"], "1.34.3") == {"a", "b"}


def test_a_failure_on_one_host_fails_all():
    with pytest.raises(SystemExit, match="broken"):
        baseline.side_by_side([lambda: None, lambda: sys.exit("broken")])


def test_the_archive_is_uncompressed_and_follows_links(tmp_path):
    (tmp_path / "program").write_bytes(b"code")
    (tmp_path / "link").symlink_to("program")
    baseline_files.pack(tmp_path / "node.tar", {"usr/bin/runc": tmp_path / "link", "etc/a": "text"})
    with tarfile.open(tmp_path / "node.tar", "r:") as tar:
        found = {each.name: (each.mode, tar.extractfile(each).read()) for each in tar}
    assert found == {"usr/bin/runc": (0o755, b"code"), "etc/a": (0o644, b"text")}


def test_workers_beyond_the_count_leave_the_inventory():
    groups = {"control_plane": {"hosts": {"cp1": {}}}, "worker": {"hosts": {"w1": {}, "w2": {}, "w10": {}}}}
    fewer = cluster.with_workers({"all": {"vars": {"a": 1}, "children": groups}}, 2)
    assert fewer == {"all": {"vars": {"a": 1}, "children": {**groups, "worker": {"hosts": {"w1": {}, "w2": {}}}}}}
    assert len(groups["worker"]["hosts"]) == 3


def test_a_process_counts_with_its_ended_children():
    stat = "7 (a) b) S 1 7 7 0 -1 0 1 2 3 4 100 20 300 80 20 0"
    assert meters.process_seconds(stat) == 500 / os.sysconf("SC_CLK_TCK")
    assert meters.growth({1: 2.0, 2: 9.0}, {1: 2.5, 3: 1.0}) == 1.5


@pytest.mark.parametrize(
    ("files", "seconds"),
    [
        ({"cpuacct.usage": "2500000000\n"}, 2.5),
        ({"cgroup.controllers": "cpu memory\n", "cpu.stat": "usage_usec 1500000\nuser_usec 1\n"}, 1.5),
        ({"cgroup.controllers": "\n", "cpu.stat": "usage_usec 1500000\n"}, 0),
        ({"cpu.stat": "nr_periods 0\n"}, 0),
    ],
)
def test_only_one_hierarchy_counts_a_hosts_seconds(tmp_path, files, seconds):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert meters.cgroup_seconds(tmp_path) == seconds


def test_the_peak_memory_is_the_commands_and_not_the_benchmarks(tmp_path):
    ballast = b"x" * (200 << 20)
    command = [sys.executable, "-c", "held = b'x' * (60 << 20); print('said'); raise SystemExit(3)"]
    stopwatch = [sys.executable, cluster.ROOT / "tools/benchkit/stopwatch.py", tmp_path / "log"]
    used = json.loads(subprocess.check_output([*stopwatch, *command], timeout=60))
    assert 60 < used["peak_mib"] < 100 < len(ballast) >> 20
    assert (used["status"], (tmp_path / "log").read_text()) == (3, "said\n")


def test_half_of_a_delay_is_in_each_direction():
    assert "wirefilter -d 12.5 =" in " ".join(latency.wire(cli.parse(["delay", "25"]).round_trip))


@pytest.mark.parametrize("text", ["50ms", "1001", "0.5"])
def test_a_delay_is_whole_milliseconds(text, capsys):
    with pytest.raises(SystemExit):
        cli.parse(["delay", text])
    assert f"{text} is not a number of milliseconds" in capsys.readouterr().err
