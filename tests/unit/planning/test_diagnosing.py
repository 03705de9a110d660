"""Whom `diagnose` asks."""

from unit.planning.sites import EVERYONE, deployed, having


def test_it_asks_every_host_that_answers_and_takes_no_lease():
    site = deployed()
    site.unreachable.add("w2")
    plan = site.plan("diagnose")
    assert having(plan, "evidence") == EVERYONE[:-1]
    assert (set(plan.cluster_steps), plan.shortfalls) == ({"api_evidence", "diagnosis"}, [])


def test_under_a_limit_an_api_server_is_still_asked():
    site = deployed()
    site.stop("cp1", "kube-apiserver")
    plan = site.plan("diagnose", limit=["w1"])
    assert (having(plan, "evidence"), plan.helpers["api_server"]) == (["w1"], ["cp2"])


def test_the_archive_is_written_though_no_host_answers():
    site = deployed()
    site.unreachable.update(EVERYONE)
    assert [task.title for task in site.plan("diagnose").tasks] == ["Write the archive"]
