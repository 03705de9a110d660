from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import problems


def at(minute):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def listed(*titles):
    found = ()
    for minute, title in enumerate(titles):
        found = problems.add(found, "run", title, at(minute), f"report{minute}")
    return found


def test_repeats_merge_even_with_another_between_them():
    other, repeated = listed("disk full", "no route", "disk full")
    assert (other.title, other.count) == ("no route", 1)
    assert (repeated.count, repeated.first_at, repeated.last_at, repeated.report) == (2, at(0), at(2), "report2")


def test_times_do_not_tell_problems_apart_but_hosts_do():
    titles = ["cp1: 10:00:01 etcd[71] gave up after 3.5 s", "cp1: 11:30:00 etcd[902] gave up after 12 s"]
    assert [(each.title, each.count) for each in listed(*titles)] == [(titles[1], 2)]
    assert len(listed("cp1: down", "cp2: down")) == 2


def test_twenty_five_need_no_marker():
    assert [each.type for each in listed(*map(str, range(25)))] == ["run"] * 25


@pytest.mark.parametrize("total", [26, 27, 60])
def test_one_marker_stands_for_the_oldest(total):
    marker, *rest = listed(*map(str, range(total)))
    assert (marker.title, marker.count) == ("too many problems", total - 24)
    assert (marker.first_at, marker.last_at) == (at(0), at(total - 25))
    assert [each.title for each in rest] == [str(number) for number in range(total - 24, total)]


def test_a_repeat_pushes_nothing_out_of_a_full_list():
    full = listed(*map(str, range(30)), "10")
    assert (len(full), full[0].count, full[-1].title, full[-1].count) == (25, 6, "10", 2)


@pytest.mark.parametrize(
    "title",
    [
        "cannot fetch https://bob:hunter2@git.example.com/x.git",
        "login --password=hunter2 failed",
        '{"api_key": "hunter2 and more"}',
        "GET /x?token=hunter2&a=b",
        "Authorization: Bearer hunter2",
        "token abcdef.hunter2hunter2ab expired",
        "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
    ],
)
def test_secrets_are_removed(title):
    (problem,) = listed(title)
    assert "hunter2" not in problem.title and "[masked]" in problem.title


def test_words_about_secrets_stay():
    title = "w1: Make a token: the Secret default/db is invalid"
    assert listed(title)[0].title == title


@pytest.mark.parametrize(
    "text",
    [
        "ansible_password: hunter2",
        "w1 ansible_ssh_pass=hunter2",
        'ansible_become_pass: "hunter2"',
        "Origin: hosts.yml:3:1\n\n1 all:\n2   mine: hunter2\n3 [\n",
    ],
)
def test_an_inventory_that_ansible_quotes_gives_no_password(text):
    assert "hunter2" not in problems.without_secrets(text)
