"""Planning `bundle`. The hosts only say what they are, and download their distribution's packages."""

from __future__ import annotations

from ...artifacts import bundle
from ...artifacts.releases import RELEASES, build_for
from ..checks import host_checks
from ..model import enforcement
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, Plan, Work
from ..specs import host_specs
from ..work import cluster_steps
from . import converging

# Those of every role, so that one host can stand in for all.
PACKAGES = ("haproxy", "iptables", "keepalived", "nftables", "openssl")
# RHEL and its rebuilds have it only in EPEL.
KUBE_CLIENT = "python3-kubernetes"


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    settings = cluster.settings
    result = Plan(cluster, "collect a bundle", read_only=True)
    problems += host_checks.unfit(cluster, answers)
    if not cluster.surveyed:
        problems.append("No host has answered, so it is not known which architectures and distributions to bundle.")
    repo = {name for item in settings.software if item.type == "repo" for name in item.names}
    has_policies = enforcement.is_wanted(cluster) and not enforcement.bundle_lacks_it(cluster)
    versions = {name: each for name, each in cluster.versions.items() if has_policies or name != enforcement.PROJECT}
    if enforcement.is_wanted(cluster) and not has_policies:
        result.warnings.append("slipway_bundle lacks kube-router, and so will the bundle that is made from it.")
    has_sets = has_policies or any(cluster.proxy_mode_on(host) == "ipvs" for host in cluster.hosts.values())
    for_cluster = [*([KUBE_CLIENT] if settings.api_access == "host" else []), *(["ipset"] if has_sets else [])]
    packages = sorted({*PACKAGES, *repo, *for_cluster})
    optional = [KUBE_CLIENT] if settings.api_access == "auto" else []
    platforms = {_member(host): host for host in cluster.surveyed if host.selected}
    for member, host in platforms.items():
        alike = [each for each in cluster.surveyed if _member(each) == member]
        kernels = sorted({each.seen.facts.kernel_release for each in alike})
        policies = sorted({name for each in alike if (name := each.seen.facts.selinux_policy.get("package"))})
        arguments = {"packages": packages, "optional": [*optional, *policies], "kernels": kernels, "member": member}
        result.add(host, "collect_packages", Work(arguments, ["download packages"], halts=True))
    forms = {host.settings.yurthub_form for host in cluster.hosts.values() if host.yurt_mode}
    releases = {
        build_for(name, cluster.versions[release.project], host.seen.facts.glibc)
        for name, release in RELEASES.items()
        if release.project in versions.keys() - settings.packaged and (name != "yurthub" or "service" in forms)
        for host in platforms.values()
    }
    with_pods = (host for host in cluster.hosts.values() if host.yurt_mode and host.settings.yurthub_form == "pod")
    images = [
        cluster.pause_image,
        *([cluster_steps.dns_image(cluster)] if settings.dns_mode == "pod" else []),
        *sorted({host_specs.hub_image(host, cluster.versions["yurthub"]) for host in with_pods}),
        *settings.bundle_images,
    ]
    result.cluster_steps["bundle"] = Work(
        {
            "file": bundle.destination(settings.bundle_file, controller.output_dir),
            "versions": versions,
            "releases": sorted(releases),
            "architectures": sorted({host.seen.architecture for host in cluster.surveyed}),
            "images": images,
            "archives": sorted({entry for host in cluster.hosts.values() for entry in host.settings.images}),
        }
    )
    result.shortfalls += converging.unreachable(cluster, answers)
    return result


def _member(host: Host) -> str:
    return bundle.packages_member(host.seen.facts.distribution, host.seen.architecture)
