"""The addresses that MetalLB is to hand out. The hosts are 198.18.0.1 and on, in a /16."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import pools
from benchkit.surveys import Site, link
from unit.planning.sites import deployed, on_controller, refusal


def having_pool(site, *pool):
    return on_controller(site, pools={"metallb": pools.parse(pool)})


@pytest.mark.parametrize(
    ("typed", "parsed"),
    [
        ("192.0.2.7", ["192.0.2.7/32"]),
        ("192.0.2.1 - 192.0.2.9, 192.0.2.16/28", ["192.0.2.1-192.0.2.9", "192.0.2.16/28"]),
        (
            "192.0.2.1 192.0.2.2\r\n2001:DB8::10-2001:db8::20",
            ["192.0.2.1/32", "192.0.2.2/32", "2001:db8::10-2001:db8::20"],
        ),
        ('["192.0.2.16/255.255.255.240"]', ["192.0.2.16/28"]),
    ],
)
def test_a_pool_is_taken_as_people_type_it(typed, parsed):
    assert pools.parse(typed) == parsed


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ([], "at least one"),
        ([3232235777], "an address, a range"),
        ("192.0.2.1-", "an address, a range"),
        ("fe80::1%eth0", "an address, a range"),
        ("192.0.2.9-192.0.2.1", "rises within one family"),
        ("192.0.2.9-2001:db8::1", "rises within one family"),
        ("192.0.2.240/24", "as 192.0.2.0/24"),
        ("0.0.0.0/0", "others can reach"),
        ("192.0.2.0/28,192.0.2.15", "without overlaps"),
    ],
)
def test_a_faulty_pool_is_explained(typed, words):
    with pytest.raises(ValueError, match=words):
        pools.parse(typed)


@pytest.mark.parametrize(
    ("pool", "words"),
    [
        ("198.18.0.5-198.18.0.9", "overlaps 198.18.0.5, an address of w2."),
        ("198.18.0.0/24", "198.18.0.3, an address of cp3; and 2 more."),
        ("198.18.255.240/28", "198.18.255.254, a router of"),
        ("10.244.3.0/28", "10.244.0.0/16, slipway_pod_cidr"),
        ("10.95.255.250-10.96.0.0", "10.96.0.0/16, slipway_service_cidr"),
        ("2001:db8::100/120", "is IPv6, but slipway_service_cidr has no range of that family"),
    ],
)
def test_what_is_in_use_is_refused(pool, words):
    assert words in refusal(having_pool(Site.of(), pool))


def test_the_apis_addresses_are_refused():
    site = Site.of(virtual_ip="198.18.0.200", api_endpoint="198.18.0.201").add("lb1", "loadbalance")
    problem = refusal(having_pool(site, "198.18.0.200/30"))
    assert "198.18.0.200, slipway_virtual_ip" in problem and "198.18.0.201, slipway_api_endpoint" in problem


def test_a_second_link_counts_but_not_the_one_on_which_kube_proxy_holds_the_pool():
    site = deployed()
    more = [link("192.0.2.1", 25, "eth1"), link("198.18.7.1", 32, "kube-ipvs0")]
    site.change_facts("w1", addresses=[*site.surveys["w1"].facts.addresses, *more])
    assert "192.0.2.127, an end of 192.0.2.0/25" in refusal(having_pool(site, "192.0.2.112/28"))
    assert not [each for each in having_pool(site, "198.18.7.0/24", "192.0.2.64/28").plan().warnings if "pool" in each]


def test_a_pool_outside_the_nodes_subnets_gets_a_warning():
    (warning,) = (each for each in having_pool(Site.of(), "203.0.113.0/28").plan().warnings if "pool" in each)
    assert warning.startswith("slipway_addons: metallb: its pool 203.0.113.0/28 is not within a subnet of the nodes")
