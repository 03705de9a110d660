"""Every operation: its traits, and the order of its steps. Nothing else states an order.

A run takes the steps that its plan has work for, and passes over the others.
"""

from __future__ import annotations

from dataclasses import replace

from ..module_utils.host.records.adoption import COMMITTED, MOVED
from . import steps as s
from .declarations import Entry, For, Operation, Step, Together, When
from .planning.operations import (
    adopting,
    bundling,
    cleanup,
    converging,
    converting,
    deleting,
    diagnosing,
    foreign_nodes,
    issuing,
    maintaining,
    node_types,
    rebooting,
    recovering,
    restoring,
    rotating,
    saving,
    status,
)
from .planning.schedule import groups

# fmt: off

BEGIN = (s.EVICTIONS, s.LEASE)
END = (s.UNDO, s.UNDO_NODES, s.RELEASE)

PROGRAMS = (
    s.RETIRE_METRICS, s.BINARIES, s.SOFTWARE, s.OPEN_PORTS, s.PREPARATION, s.KERNEL, s.ARRIVAL,
    s.RUNTIME, s.LOCAL_PROXY, s.ETCD_FENCE,
)
# An outdated member stops before any proxy points at its host again.
PREPARE = (s.ETCD_OUTDATE, s.CLUSTER_ANNOUNCE, s.ANNOUNCE, s.LEND_KEYS, s.AUTHORITY, s.CREDENTIALS,
    For(groups.early, (Together(
        "Send programs, install packages, and run the container runtime and the node's proxy", PROGRAMS,
        meanwhile=s.HEAD_START,
    ),)),
    s.MEMBER_KERNEL)
PREHOOKS = (s.CLUSTER_PREHOOKS, For(groups.early, (s.PREHOOKS,)))
POSTHOOKS = (s.POSTHOOKS, s.CLUSTER_POSTHOOKS)

# Members that are down start together, and so repair the quorum before those that serve change one at a time.
MEMBERS = (
    For(groups.down(s.ETCD), (s.ETCD.at_once(only_if_down=True, wait=False),)),
    # A member cannot wait for peers that may have no fork yet, so it takes a second call.
    For(groups.new(s.ETCD), (s.ETCD.at_once(),)),
    s.ETCD_UPKEEP, s.ETCD_PRUNE, s.ETCD_JOIN,
    For(groups.rolling(s.ETCD), (s.ETCD,)),
    s.LOADBALANCE, s.CONTROL_PLANE,
)
OPEN_API = (s.API_ACCESS, s.KUBE_CLIENT, s.CLUSTER_ACCESS)

# A host that was left out of the preparation has it here, at its own pace.
BRING_UP = Together("Bring up the node", (
    *PROGRAMS, s.PREHOOKS, s.UNREDIRECT, s.WORKER, s.NETWORK, s.BACKUP_SCHEDULE, s.RENEWAL, s.NETWORK_POLICY,
))
# On a node that works, these wait until the canaries are proved.
CHANGE = Together("Make the change that has waited for its turn",
    (s.PREPARATION, s.KERNEL, s.RUNTIME, s.WORKER, s.NETWORK, s.NETWORK_POLICY))
TURN: tuple[Step | Together, ...] = (
    s.RENEW_LEASE, s.EVICTIONS, s.BINARIES, s.DRAIN, s.MEMBER_KERNEL, CHANGE, s.REBOOT, s.UNCORDON, *s.CANARY,
)
TURNS = For(groups.near_turns, TURN, "turns", in_turn=True)
# Edge hosts may be behind slow links. Those that need programs come after the others, each at its own pace.
FAR_HOSTS = When(groups.has_far_hosts, (
    For(groups.far, (BRING_UP,), "edge"), s.NODES.giving(far=True).during("edge"),
    For(groups.far_turns, TURN, "edge", in_turn=True),
))
EDGE = (
    s.HUB_TOKEN, s.YURTHUB_START, s.HUB_CERTIFICATES,
    Together("Run yurthub, and point the node's programs at it",
        (s.YURTHUB, s.EDGE_NETWORK, s.EDGE_PROXY, s.EDGE_DNS, s.KUBELET_REDIRECT)),
    s.EDGE_NODES,
)
KUBELETS = For(groups.near, (BRING_UP,), "nodes")
AFTER_KUBELETS: tuple[Entry, ...] = (
    s.NODES,
    When(groups.members_go_first, (TURNS,)), For(groups.after_canary, (CHANGE,), "turns", in_turn=True),
    s.COREDNS, When(groups.dns_follows_nodes, (s.DNS,)),
    # The turns may have outlasted the token.
    When(groups.far_hosts_follow_turns, (s.BOOTSTRAP_TOKEN.during("edge"),)), FAR_HOSTS, *EDGE,
    # Pods of CoreDNS may need the edge nodes.
    When(groups.dns_in_pods, (s.DNS,)), s.DNS_SETTINGS,
    # A guard on an etcd host gets its rights with the Services.
    s.METRICS_SERVICES, s.METRICS,
    s.RUNTIME_CLASSES,
)
NODES_AND_DNS = (KUBELETS, *AFTER_KUBELETS)

COPY_BACKUPS = (s.BACKUP_OFFER, s.BACKUP_TAKE)
VERIFY: tuple[Entry, ...] = (
    s.POLICY_WARNING,
    Together("Remove what nothing uses any more", (s.RETIRE_LOCAL_PROXY, s.RETIRE_COREDNS, s.RETIRE_YURTHUB)),
    s.VERIFY, *s.PROOF, *COPY_BACKUPS,
)
REMOVE = (For(groups.workers_first, (s.REMOVE_SERVICES,)), s.ETCD_LEAVE, s.DELETE_NODES, s.REMOVE_ETCD)

WHOLE_CLUSTER: tuple[Entry, ...] = (
    *PREPARE, *PREHOOKS, s.UPGRADE_BACKUP,
    # No kubelet may be newer than an API server, so an upgrade is backed out of the nodes first.
    When(groups.nodes_go_first, (*OPEN_API, TURNS)),
    *MEMBERS, *OPEN_API, s.BOOTSTRAP_TOKEN, When(groups.network_goes_first, (s.NETWORK_OBJECTS,)),
    When(groups.dns_goes_first, (s.COREDNS, s.DNS)),
    KUBELETS, When(groups.network_follows_kubelets, (s.NETWORK_OBJECTS.during("nodes"),)), *AFTER_KUBELETS,
    s.ADDONS, *VERIFY, *POSTHOOKS,
)
SITE = Operation("site", converging.site, (*BEGIN, *WHOLE_CLUSTER, *END),
    lists_nodes=True, fails_silent_hosts=True, reads_manifests=True, takes_tags=True, changes_versions=True,
    has_canary=True, copies_backups=True, owes_backups=True, paces_workers=True)

CONVERGE: tuple[Entry, ...] = (
    *BEGIN, *PREPARE, *PREHOOKS, *MEMBERS, *OPEN_API, s.BOOTSTRAP_TOKEN, *NODES_AND_DNS, *VERIFY,
)
JOIN = Operation("join", converging.join, (*CONVERGE, *POSTHOOKS, *END),
    lists_nodes=True, spares_workers=True, copies_backups=True, owes_backups=True, paces_workers=True)
CONVERT = Operation("convert", converting.convert, JOIN.order,
    lists_nodes=True, inspects_kubelet=True, takes_unlisted=True, foreign_planner=foreign_nodes.convert)
REVERT = Operation("revert", converting.revert, JOIN.order, takes_unlisted=True, foreign_planner=foreign_nodes.revert)
ROTATE_CA = Operation("rotate_ca", rotating.authorities, (*CONVERGE, s.STALE_PODS, *POSTHOOKS, *END),
    lists_nodes=True, refuses_limit=True)
ROTATE_KEYS = Operation("rotate_keys", rotating.keys, (
    s.FORESEE_TOKENS, *BEGIN, s.REWRITE_FIRST, *CONVERGE[len(BEGIN):], s.REWRITE, s.STALE_TOKENS, s.TOKENS_GONE,
    *POSTHOOKS, *END,
), lists_nodes=True, refuses_limit=True)
# The restore is over by then, so a failure here does not call for another.
REKEY = (s.TOKEN_SECRETS, s.REWRITE, s.GIVE_BACK, s.RELOAD_KEYS)

# The hosts that stay stop pointing at those that leave, before these are taken down.
DELETE = Operation("delete", deleting.plan, (
    *BEGIN, *PREHOOKS, s.API_ACCESS, s.KUBE_CLIENT, s.DRAIN,
    *PREPARE, *MEMBERS, s.CLUSTER_ACCESS, s.BOOTSTRAP_TOKEN, *NODES_AND_DNS,
    *REMOVE, *VERIFY, *POSTHOOKS, s.CLEAN, s.RECORD, *END,
), lists_nodes=True, takes_unlisted=True, refuses_limit=True, copies_backups=True)
CLEANUP = Operation("cleanup", cleanup.plan, (
    *BEGIN, *PREHOOKS, *OPEN_API, s.ADDONS, *REMOVE, *POSTHOOKS, s.CLEAN, *END,
), lists_nodes=True, needs_files=False, refuses_limit=True, during_adoption=(COMMITTED,))

REBOOT = Operation("reboot", rebooting.plan, (
    *BEGIN, *OPEN_API, TURNS, *s.PROOF, *END,
), needs_files=False, has_canary=True)
MAINTAIN = Operation("maintain", maintaining.plan, (
    *BEGIN, *OPEN_API,
    replace(TURNS, entries=(
        s.RENEW_LEASE, s.GATE, s.DRAIN, s.TASK_FILE, s.SETTLE, *s.CANARY, s.UNCORDON_IF_WELL, s.NOTE_DONE,
    )),
    s.CLOSE_JOB, *END,
), needs_files=False, reads_task_file=True)
BACKUP = Operation("backup", saving.plan, (s.LEND_KEYS.during("backup"), s.BACKUP, *COPY_BACKUPS),
    needs_files=False, copies_backups=True, during_adoption=(COMMITTED,))
RESTORE = Operation("restore", restoring.plan, (
    *BEGIN, s.RESTORE_OFFER, *PREPARE, *PREHOOKS, s.RESTORE_KEYS, s.RESTORE_UNPACK, s.RESTORE_SWAP,
    s.RECORD.during("restore"),
    *MEMBERS, *OPEN_API, s.RETIRE_OBJECTS, s.HAND_OVER_DNS, s.BOOTSTRAP_TOKEN, s.DELETE_NODES.during("api"),
    *NODES_AND_DNS, *VERIFY, *POSTHOOKS,
    s.END_GRANTS, s.RESTORE_FINISH, *REKEY, *END,
), opens_backup=True, refuses_limit=True, changes_versions=True, copies_backups=True, during_adoption=(COMMITTED,))
RECOVER = Operation("recover", recovering.plan, (
    *BEGIN, *PREPARE, *PREHOOKS, s.RESTORE_KEYS, s.RECOVER_HOLD, s.RECOVER_UNPACK, s.RECOVER_STOP, s.RECOVER_SWAP,
    s.RECORD.during("restore"),
    *MEMBERS, *OPEN_API, s.BOOTSTRAP_TOKEN, *NODES_AND_DNS, *VERIFY, *POSTHOOKS, s.RESTORE_FINISH, *END,
), inspects_quorum=True, refuses_limit=True, copies_backups=True, during_adoption=(COMMITTED,))
BUNDLE = Operation("bundle", bundling.plan, (s.COLLECT_PACKAGES, s.BUNDLE),
    reads_manifests=True, planning_seconds=7200, changes_versions=True)
KUBECONFIG = Operation("kubeconfig", issuing.plan, (s.LEND_SIGNER, s.USER_ACCESS), needs_files=False)
STATUS = Operation("status", status.plan, (),
    lists_nodes=True, lists_workloads=True, changes_versions=True, foreign_planner=status.of_foreign)
DIAGNOSE = Operation("diagnose", diagnosing.plan, (s.API_EVIDENCE, s.EVIDENCE, s.DIAGNOSIS),
    lists_nodes=True, survey_seconds=60, reads_manifests=True, changes_versions=True, diagnoses=True,
    during_adoption=(MOVED, COMMITTED))

MOVE_MEMBERS = (
    s.BEGIN_MOVE, s.CREDENTIALS,
    Together("Send programs, install packages, and run the node's proxy",
        (s.BINARIES, s.SOFTWARE, s.OPEN_PORTS, s.PREPARATION, s.RUNTIME, s.LOCAL_PROXY)),
    s.STOP_MEMBERS, s.ETCD, s.CONTROL_PLANE,
)
MOVE_NODE = (s.STOP_NODE, s.WORKER, *s.CANARY, s.END_MOVE)


def _in_turn(hosts: str, told: str, *steps: Step | Together) -> For:
    return For(groups.one_by_one(hosts, told), (s.RENEW_LEASE, *steps), "turns", in_turn=True)


ADOPT = Operation("adopt", adopting.plan, (
    *s.DESCRIBE, s.LEASE,
    When(groups.returns, (_in_turn("returning", "the workers first, in turn", s.GO_BACK), s.RETURN_OBJECTS)),
    When(groups.moves, (
        s.LEND_KEYS, s.AUTHORITY, s.ADOPTION_BACKUP, s.SPARE_PROXY,
        _in_turn("moving_etcd", "the hosts that have only etcd, in turn", *MOVE_MEMBERS, s.END_MOVE),
        # Slipway's way to the API opens on a server that has moved, and a node needs the rights that are granted by it.
        _in_turn("moving_first", "the first control-plane host", *MOVE_MEMBERS), *OPEN_API,
        _in_turn("moving_first", "the first control-plane host", *MOVE_NODE),
        _in_turn("moving_later", "the other control-plane hosts, then the workers, in turn", *MOVE_MEMBERS, *MOVE_NODE),
        *s.PROOF, s.PUT_BACK,
    )),
    When(groups.finishes, (s.COMMIT, s.RETIRE_OBJECTS, s.HAND_OVER_DNS, *WHOLE_CLUSTER, s.REWRITE, s.CLOSE_ADOPTION)),
    s.RELEASE,
), lists_nodes=True, inspects_kubeadm=True, reads_manifests=True, changes_versions=True, refuses_limit=True,
    during_adoption=(MOVED, COMMITTED))

# A role is `site` for the hosts of its play, without the addons.
ROLES = [replace(SITE, name=name, planner=node_types.planner(name), is_role=True) for name in node_types.ROLES]

OPERATIONS = {
    operation.name: operation
    for operation in (SITE, JOIN, DELETE, CLEANUP, CONVERT, REVERT, ROTATE_CA, REBOOT, BACKUP, RESTORE, BUNDLE, STATUS,
        RECOVER, KUBECONFIG, DIAGNOSE, ROTATE_KEYS, MAINTAIN, ADOPT, *ROLES)
}
