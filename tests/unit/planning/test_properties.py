"""What holds for every inventory and every state of its hosts."""

import functools
from dataclasses import dataclass

from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning import planner
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Refusal
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host
from benchkit.surveys import Site
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from unit.planning.sites import rolled, started, taking

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
# Control-plane hosts, and hosts for etcd alone.
SHAPES = [(3, 0), (5, 0), (2, 3), (1, 0), (2, 0), (4, 0), (1, 1)]
FAULTS = ("unreachable", "unlisted", "wiped", "stopped", "unhealthy", "data lost")
CHANGES = (
    {},
    {"etcd_args": {"heartbeat-interval": 200}},
    {"etcd_version": "3.6.99"},
    {"kubernetes_version": "1.36.99"},
)


@dataclass(frozen=True)
class Case:
    control_plane: int
    dedicated_etcd: int
    workers: int
    faults: dict
    newcomers: int
    operation: str
    nodes: list
    change: dict
    limit: list | None

    def site(self):
        site = deployed(self.control_plane, self.dedicated_etcd, self.workers).copy()
        for name, fault in self.faults.items():
            befall(site, name, fault)
        for number in range(self.newcomers):
            site.add(f"new{number}", "etcd" if self.dedicated_etcd else "control_plane")
        site.variables.update(self.change, nodes=self.nodes, confirm="slipway")
        return site

    def plan(self, site):
        try:
            return site.plan(self.operation, self.limit)
        except Refusal:
            return None


@functools.cache
def deployed(control_plane, dedicated_etcd, workers):
    site = Site.of(control_plane, workers)
    for number in range(dedicated_etcd):
        site.add(f"e{number}", "etcd")
    return site.run()


def befall(site, name, fault):
    if fault == "unreachable":
        site.unreachable.add(name)
    elif fault == "unlisted":
        site.unlist(name)
    elif fault == "wiped":
        site.wipe(name)
    elif fault == "stopped":
        site.stop(name, "etcd")
    elif fault == "unhealthy":
        site.change(name, problems={"etcd": "it has no leader"})
    else:
        site.lose_etcd_data(name)


@st.composite
def cases(draw, operations, faults=FAULTS, most_faults=2, shapes=SHAPES):
    shape = (*draw(st.sampled_from(shapes)), draw(st.integers(0, 1)))
    old = list(deployed(*shape).surveys)
    newcomers = draw(st.sampled_from([0, 0, 1, 2]))
    names = st.sampled_from([*old, *(f"new{number}" for number in range(newcomers))])
    operation = draw(st.sampled_from(operations))
    limits = st.none() | st.none() | st.lists(names, min_size=1, unique=True)
    return Case(
        *shape,
        faults=draw(st.dictionaries(st.sampled_from(old), st.sampled_from(faults), max_size=most_faults)),
        newcomers=newcomers,
        operation=operation,
        nodes=draw(st.lists(names, min_size=1, max_size=3, unique=True)),
        change=draw(st.sampled_from(CHANGES)),
        limit=draw(limits) if operation in ("site", "join") else None,
    )


class Etcd:
    """The members under a plan's steps, in the order of its tasks. A host that gave no answer counts as dead."""

    def __init__(self, site):
        answering = {name for hosts in site.groups.values() for name in hosts} - site.unreachable
        self.voters = set(site.etcd_members)
        self.up = {site.address(name) for name in answering if site.surveys[name].serves("etcd")}

    def has_quorum(self, without=()):
        return len((self.up & self.voters).difference(without)) > len(self.voters) / 2

    def remove(self, step):
        for address in step.arguments["remove"] if step else ():
            assert self.has_quorum()
            self.voters.remove(address)
            assert self.has_quorum()

    def restart(self, address):
        # One or two members can never spare one.
        assert self.has_quorum(without=[address]) if len(self.voters) > 2 else self.voters <= self.up

    def join(self, address):
        assert address not in self.voters
        assert self.voters <= self.up
        self.voters.add(address)
        self.up.add(address)


def test_no_plan_costs_etcd_its_quorum():
    seen = set()

    @settings(SEEDED, max_examples=300)
    @given(cases(["site", "delete", "join"]))
    def check(case):
        site = case.site()
        if not (plan := case.plan(site)) or not plan.cluster.formed:
            return
        etcd = Etcd(site)
        for name in started(plan, "etcd"):
            assert site.surveys[name].has_etcd_data
            etcd.up.add(site.address(name))
        etcd.remove(plan.cluster_steps.get("etcd_prune"))
        for name in rolled(plan, "etcd_join"):
            etcd.join(site.address(name))
        for name in set(taking(plan, "etcd")) - set(started(plan, "etcd")):
            if plan.host_steps[name]["etcd"].restarts:
                etcd.restart(site.address(name))
                seen.add("restart")
        etcd.remove(plan.cluster_steps.get("etcd_leave"))
        assert not etcd.voters & {site.address(name) for name in taking(plan, "remove_etcd")}
        seen.update(step.name for task in plan.tasks for step in task.steps)

    check()
    assert seen >= {"restart", "etcd_prune", "etcd_join", "etcd_leave"}


def test_no_plan_bootstraps_beside_an_existing_cluster():
    outcomes = set()

    @settings(SEEDED, max_examples=200)
    @given(cases(["site", "site", "join", "delete"], ("wiped", "wiped", "unreachable", "data lost"), most_faults=6))
    @example(Case(1, 0, 1, {"cp1": "wiped"}, newcomers=0, operation="site", nodes=[], change={}, limit=["cp1"]))
    def check(case):
        site = case.site()
        if not (plan := case.plan(site)):
            return
        steps = [*plan.cluster_steps.values(), *(step for own in plan.host_steps.values() for step in own.values())]
        founds = any(step.arguments.get("bootstrap") is True or step.arguments.get("source") == "new" for step in steps)
        # A silent worker has none of the cluster's data, and does not hold up a first deploy.
        remains = [name for name, each in site.surveys.items() if each.formed]
        assert not (founds and set(remains) - (site.unreachable & {"w1"}))
        outcomes.add(founds)

    check()
    assert outcomes == {True, False}


def outcome(case, site, order):
    """With everything that has an order in that of `order`."""
    problems = []
    roles, answers = roles_by_host(site.groups), site.answers()
    listed = inventory.read({name: roles[name] for name in order}, site.raw_variables(), problems)
    selected = [name for name in order if case.limit is None or name in case.limit]
    try:
        plan = planner.plan(
            OPERATIONS[case.operation], listed, {n: answers[n] for n in order}, selected, site.controller, problems
        )
    except Refusal as refusal:
        return refusal.problems
    return repr(
        (
            plan.host_steps,
            plan.cluster_steps,
            [(task.title, task.work, task.delegate) for task in plan.tasks],
            plan.warnings,
            plan.shortfalls,
        )
    )


@settings(SEEDED, max_examples=80)
@given(cases(["site", "delete", "join", "cleanup", "reboot", "status"]), st.data())
def test_no_plan_depends_on_the_order_of_hosts(case, data):
    site = case.site()
    names = sorted(site.answers())
    assert outcome(case, site, data.draw(st.permutations(names))) == outcome(case, site, names)


@settings(SEEDED, max_examples=25)
@given(cases(["site"], ("wiped", "stopped", "unhealthy", "data lost"), most_faults=1, shapes=SHAPES[:3]))
def test_one_run_repairs_any_one_host_of_three_or_more(case):
    assert case.site().run().plan().host_steps == {}
