"""Every step, declared once. `operations.py` puts them in order, and `declarations.py` explains the fields."""

from __future__ import annotations

from dataclasses import replace

from ..module_utils.components import (
    backup_schedule,
    control_plane,
    dns_settings,
    etcd_fence,
    kernel,
    kube_client,
    metrics,
    network_policy,
    open_ports,
    preparation,
    renewal,
    runtime,
    worker,
)
from ..module_utils.components import loadbalance as haproxy_component
from ..module_utils.components import network as network_component
from ..module_utils.kube import metrics as metrics_objects
from ..module_utils.kube import policy_warning
from ..module_utils.kube.nodes import (
    departures,
    drain,
    proof_pods,
    registration,
    runtime_classes,
    stale_pods,
    stale_tokens,
    tokens,
)
from ..module_utils.tasks import (
    cleanup,
    credentials,
    evictions,
    granting,
    hooks,
    lease,
    maintenance,
    pod_tokens,
    proof,
    reboot,
    rewriting,
    secrets,
    software,
    verify,
)
from ..module_utils.tasks.adoption import adoption_files, adoption_objects, turn
from ..module_utils.tasks.backups import backup, backup_copy, restore
from ..module_utils.tasks.diagnosis import of_api, of_host
from ..module_utils.tasks.etcd import etcd_members, etcd_upkeep, recover
from ..modules import (
    addons,
    binaries,
    cluster_access,
    coredns,
    edge_nodes,
    etcd,
    kubelet_redirect,
    loadbalance,
    network,
    yurthub,
)
from .declarations import API, FAILURE, Step
from .handlers import (
    access,
    adopting,
    archives,
    bundling,
    describing,
    diagnosing,
    hosts,
    keys,
    maintaining,
    objects,
    proving,
    restoring,
    sending,
    users,
)

ABSENT = {"state": "absent"}
# Its success shows that etcd has had a quorum, so the host records that the cluster is formed.
FORMS = {"marks_formed": True}
PACKAGES, HAPROXY = "the installation of packages", "HAProxy to be installed and to listen"

# Before anything changes
EVICTIONS = Step(
    "evictions",
    "See what the evictions would lose",
    "survey",
    evictions.foresee,
    on="pod_lister",
    awaits="the list of pods",
)
LEASE = Step(
    "lease",
    "Take the lease, which keeps other runs out",
    "begin",
    lease.keep,
    hosts.lease,
    hosts="lessors",
    renews_lease=False,
)
RENEW_LEASE = Step(
    "renew_lease",
    "Renew the lease",
    "turns",
    lease.keep,
    hosts.renew_lease,
    on_each="lessors",
    guards_batch=True,
    renews_lease=False,
)

# Keys and programs
LEND_KEYS = Step(
    "lend_keys",
    "Borrow the keys that only other hosts have intact",
    "prepare",
    secrets.read_secrets,
    keys.lend,
    on_each="key_lenders",
    secret=True,
)
AUTHORITY = Step(
    "authority",
    "Take up the cluster's keys",
    "prepare",
    secrets.read_secrets,
    keys.take_up,
    on="key_holder",
    secret=True,
)
CREDENTIALS = Step(
    "credentials", "Send keys and certificates", "prepare", credentials.receive_credentials, keys.send, secret=True
)
BINARIES = Step(
    "binaries",
    "Send programs and images",
    "prepare",
    binaries,
    sending.planned,
    seconds=1800,
    awaits="the transfer of programs",
)
HEAD_START = replace(
    BINARIES, name="head_start", title="Send programs until the members are prepared", handler=sending.meanwhile
)
ARRIVAL = replace(BINARIES, name="arrival", title="Wait until the programs have arrived", handler=sending.arrival)
SOFTWARE = Step(
    "software",
    "Install the operator's software",
    "prepare",
    software.manage,
    needs_proof=True,
    seconds=900,
    awaits=PACKAGES,
)
OPEN_PORTS = Step("open_ports", "Open the ports", "prepare", open_ports, needs_proof=True)
PREPARATION = Step(
    "preparation", "Install packages and set the kernel", "prepare", preparation, needs_proof=True, awaits=PACKAGES
)
KERNEL = Step("kernel", "Load the inventory's kernel modules and set its sysctls", "prepare", kernel, needs_proof=True)
MEMBER_KERNEL = replace(KERNEL, name="member_kernel", rolls=True, needs_proof=False)
RUNTIME = Step(
    "runtime", "Run the container runtime", "prepare", runtime, needs_proof=True, awaits="containerd and its images"
)
LOCAL_PROXY = Step("local_proxy", "Run the node's proxy", "prepare", haproxy_component, awaits=HAPROXY)

# Hooks
ANNOUNCE = Step(
    "announce",
    "Note the hooks that the host is owed",
    "prepare",
    hooks.run_hooks,
    hosts.hooks,
    awaits="the hook scripts",
)
PREHOOKS = replace(ANNOUNCE, name="prehooks", title="Run the host's prehooks", phase="prehooks")
POSTHOOKS = replace(ANNOUNCE, name="posthooks", title="Run the host's posthooks", phase="posthooks", needs_all=True)
CLUSTER_ANNOUNCE, CLUSTER_PREHOOKS, CLUSTER_POSTHOOKS = (
    replace(step, name=f"cluster_{step.name}", title=step.title.replace("host", "cluster"), on="hook_host")
    for step in (ANNOUNCE, PREHOOKS, POSTHOOKS)
)

# Members
ETCD = Step(
    "etcd", "Run the etcd member", "etcd", etcd, rolls=True, gate="etcd", awaits="the etcd member to be healthy"
)
ETCD_FENCE = Step("etcd_fence", "Run the fence of the etcd member", "prepare", etcd_fence)
ETCD_OUTDATE = Step(
    "etcd_outdate", "Stop the members whose data is outdated", "prepare", recover.recover, given={"stage": "outdate"}
)
ETCD_JOIN = Step(
    "etcd_join",
    "Join as a learner, and be promoted",
    "etcd",
    etcd,
    given={"join": True},
    rolls=True,
    awaits=ETCD.awaits,
)
ETCD_UPKEEP = Step(
    "etcd_upkeep",
    "Defragment etcd",
    "etcd",
    etcd_upkeep.keep_up,
    on="etcd_member",
    seconds=900,
    awaits="the defragmentation",
)
ETCD_PRUNE = Step(
    "etcd_prune",
    "Remove the former selves of members that must join again",
    "etcd",
    etcd_members.remove_members,
    on="etcd_member",
)
LOADBALANCE = Step(
    "loadbalance", "Run the balancer", "loadbalance", loadbalance, rolls=True, gate="haproxy", awaits=HAPROXY
)
CONTROL_PLANE = Step(
    "control_plane",
    "Run the API server, controller manager and scheduler",
    "control_plane",
    control_plane,
    given=FORMS,
    rolls=True,
    gate="kube-apiserver",
    awaits="the API server, controller manager and scheduler to be healthy",
)
COREDNS = Step("coredns", "Run CoreDNS", "dns", coredns, rolls=True, gate="coredns", awaits="CoreDNS to answer")

# The cluster's objects
API_ACCESS = Step(
    "api_access",
    "Write the kubeconfig and find a way to the API",
    "api",
    granting.grant_admins,
    access.open_api,
    on="api_server",
    secret=True,
    always=True,
)
# Its work is cancelled unless the API has refused it at first.
END_GRANTS = replace(API_ACCESS.giving(last_try=True), name="end_grants", title="End the backup's kubeconfigs")
LEND_SIGNER = replace(LEND_KEYS, title="Borrow the CA's key", phase="api")
USER_ACCESS = Step(
    "user_access",
    "Set the user's role, and write the kubeconfig",
    "api",
    granting.grant_user,
    users.issue,
    on="api_server",
)
KUBE_CLIENT = Step(
    "kube_client",
    "Install the Kubernetes client where the controller cannot reach the API",
    "api",
    kube_client,
    on=API,
    always=True,
)
CLUSTER_ACCESS = Step(
    "cluster_access", "Grant the components their rights", "api", cluster_access, objects.rights, on=API, always=True
)
BOOTSTRAP_TOKEN = Step(
    "bootstrap_token",
    "Let new kubelets join",
    "api",
    tokens.reconcile_token,
    objects.bootstrap_token,
    on=API,
    secret=True,
    always=True,
)
ADDONS = Step(
    "addons",
    "Apply the addons",
    "addons",
    addons,
    objects.manifests,
    on=API,
    stands_alone=True,
    seconds=600,
    awaits="the addons to be ready",
)
NETWORK_OBJECTS = replace(
    ADDONS, name="network_objects", title="Apply the pod network", phase="api", stands_alone=False
)
NODES = Step(
    "nodes",
    "Label and certify the nodes, and wait until they are Ready",
    "nodes",
    registration.reconcile_nodes,
    objects.nodes,
    {"far": False},
    on=API,
    awaits="the nodes to register and be Ready",
)
RUNTIME_CLASSES = Step(
    "runtime_classes",
    "Publish the RuntimeClasses, and label the nodes that have them",
    "addons",
    runtime_classes.publish,
    objects.handlers,
    on=API,
)
POLICY_WARNING = Step(
    "policy_warning",
    "Have the API warn of NetworkPolicies that have no effect",
    "verify",
    policy_warning.reconcile,
    on=API,
)
DNS = Step("dns", "Publish cluster DNS", "dns", coredns, on=API, awaits=COREDNS.awaits)
DNS_SETTINGS = Step("dns_settings", "Remember the settings of CoreDNS's pods", "dns", dns_settings)
METRICS_SERVICES = Step(
    "metrics_services", "Publish the Services for metrics", "metrics", metrics_objects.publish, on=API
)
METRICS = Step("metrics", "Expose the host's metrics", "metrics", metrics, awaits="the metrics to be reached")
VERIFY = Step(
    "verify",
    "See that etcd, the API and DNS answer",
    "verify",
    verify.verify,
    on="api_server",
    awaits="etcd, the API servers and DNS to answer",
)

# Nodes
WORKER = Step(
    "worker",
    "Run the kubelet and kube-proxy",
    "nodes",
    worker,
    given=FORMS,
    needs_proof=True,
    needs_token=True,
    awaits="the kubelet and kube-proxy to be healthy",
)
NETWORK = Step(
    "network", "Run the pod network", "nodes", network_component, needs_proof=True, awaits="the node's pod range"
)
NETWORK_POLICY = Step(
    "network_policy", "Enforce NetworkPolicies", "nodes", network_policy, needs_proof=True, awaits="kube-router's rules"
)
BACKUP_SCHEDULE = Step("backup_schedule", "Run the backup timer", "nodes", backup_schedule, awaits="the backup timer")
RENEWAL = Step("renewal", "Run the service that renews certificates", "nodes", renewal, awaits=PACKAGES)
DRAIN = Step(
    "drain",
    "Cordon the nodes and evict their pods",
    "drain",
    drain.drain_nodes,
    on=API,
    seconds=600,
    awaits="the pods to be evicted",
)
UNCORDON = Step(
    "uncordon", "Uncordon the node", "turns", drain.drain_nodes, given=ABSENT, on=API, closing=True, after="drain"
)
REBOOT = Step(
    "reboot",
    "Reboot the host",
    "turns",
    reboot.reboot,
    hosts.reboot,
    needs_proof=True,
    seconds=900,
    awaits="the host and its services to come back",
)
GATE = Step("gate", "See that the cluster can spare the host", "turns", maintenance.gate, awaits="the other members")
TASK_FILE = Step(
    "task_file", "Begin the task file", "turns", maintenance.begin, maintaining.enter_file, file="task_file.yml"
)
SETTLE = replace(
    REBOOT,
    name="settle",
    title="Reboot the host if it asks for that, and await its services",
    does=maintenance.take_stock,
    handler=maintaining.settle,
    needs_proof=False,
)
UNCORDON_IF_WELL = replace(UNCORDON, title="Uncordon the node, unless it is half done", handler=maintaining.uncordon)
NOTE_DONE = Step("note_done", "Note that the host is done", "turns", maintenance.note)
CLOSE_JOB = Step("close_job", "Note that all hosts are done", "turns", maintenance.note, hosts="maintained")
STALE_PODS = Step(
    "stale_pods",
    "Replace the pods that know only the old CA",
    "drain",
    stale_pods.restart_stale_pods,
    on=API,
    seconds=1800,
    awaits="the pods to be replaced",
)

# The keys for tokens and Secrets
FORESEE_TOKENS = Step(
    "foresee_tokens", "See what holds tokens of the old key", "survey", stale_tokens.foresee, on="token_lister"
)
REWRITE = Step(
    "rewrite",
    "Rewrite what an old key has encrypted, and search etcd for more",
    "verify",
    rewriting.rewrite,
    keys.rewrite,
    on="api_server",
    secret=True,
    seconds=1800,
    awaits="the Secrets to be rewritten",
)
REWRITE_FIRST = replace(REWRITE, name="rewrite_first", phase="prepare")
STALE_TOKENS = replace(
    STALE_PODS, name="stale_tokens", title="Replace the tokens of the old key", does=stale_tokens.replace_all
)
TOKENS_GONE = Step(
    "tokens_gone",
    "See that no pod has a token of the old key",
    "verify",
    pod_tokens.await_none,
    hosts="token_nodes",
    awaits="the old tokens to go",
)
TOKEN_SECRETS = Step(
    "token_secrets", "Give the backup's token Secrets new tokens", "verify", stale_tokens.replace_in_secrets, on=API
)
GIVE_BACK = replace(
    CREDENTIALS, name="give_back", title="Take the backup's keys away", phase="clean", handler=keys.give_back
)
RELOAD_KEYS = replace(CONTROL_PLANE, name="reload_keys", title="Restart the API server", phase="clean", gate="")


def _proof(name: str) -> tuple[Step, ...]:
    """Only its last step fails a node, so the pods are always deleted."""
    step = Step(name, "", "verify", None, awaits="a pod to start, to be reached, and to reach a Service and DNS")
    end = replace(step, name=f"{name}_end", closing=True, after=name)
    return (
        replace(
            step, title="Start a pod on each node", does=proof_pods.start, handler=proving.start, on=API, once=True
        ),
        replace(
            step,
            title="Reach a Service and resolve a name from the pod",
            does=proof.look_out,
            handler=proving.look_out,
            hosts=name,
        ),
        replace(
            step,
            title="Reach the pods from another node",
            does=proof.call_others,
            handler=proving.call,
            on_each=f"{name}_witnesses",
            once=True,
        ),
        replace(end, title="Delete the pods", does=proof_pods.end, handler=proving.end, on=API, once=True),
        replace(end, title="See that the node was proved", handler=proving.judge, hosts=name),
    )


PROOF, CANARY = _proof("proof"), _proof("canary")

# OpenYurt
HUB_TOKEN = Step(
    "hub_token",
    "Make a short-lived token for the hubs",
    "edge",
    tokens.reconcile_token,
    objects.token,
    on=API,
    secret=True,
)
YURTHUB = Step("yurthub", "Run yurthub", "edge", yurthub, hosts.hub, needs_proof=True, awaits="the hub to be ready")
YURTHUB_START = replace(YURTHUB, name="yurthub_start", title="Start yurthub")
EDGE_NODES = Step(
    "edge_nodes",
    "Mark the nodes for OpenYurt, and approve renewals",
    "edge",
    edge_nodes,
    objects.hubs,
    on=API,
    awaits="the hubs' certificate requests, and their nodes",
)
HUB_CERTIFICATES = replace(EDGE_NODES, name="hub_certificates", title="Grant the hubs their rights and certificates")
EDGE_NETWORK = Step(
    "edge_network",
    "Run the pod network with the hub's addresses",
    "edge",
    network,
    needs_proof=True,
    awaits=NETWORK.awaits,
)
EDGE_PROXY = Step(
    "edge_proxy", "Run kube-proxy through the hub", "edge", worker, needs_proof=True, awaits="kube-proxy to be healthy"
)
EDGE_DNS = Step("edge_dns", "Run the node's own CoreDNS", "edge", coredns, needs_proof=True, awaits=COREDNS.awaits)
KUBELET_REDIRECT = Step(
    "kubelet_redirect",
    "Point the kubelet at the hub",
    "edge",
    kubelet_redirect,
    needs_proof=True,
    awaits="the node to be Ready through its hub",
)
UNREDIRECT = Step("unredirect", "Point the kubelet back at the API", "nodes", kubelet_redirect, needs_proof=True)

# Backups
BACKUP = Step(
    "backup",
    "Save etcd's data and the keys",
    "backup",
    backup.back_up,
    archives.save,
    on="backup_host",
    seconds=1800,
    awaits="etcd's snapshot",
)
UPGRADE_BACKUP = replace(BACKUP, name="upgrade_backup", on="")
BACKUP_OFFER = Step(
    "backup_offer",
    "Hand over the backups that another host is to hold",
    "verify",
    backup_copy.copy,
    archives.offer,
    secret=True,
    seconds=1800,
    awaits="the transfer of a backup",
)
BACKUP_TAKE = replace(
    BACKUP_OFFER,
    name="backup_take",
    title="Take the backups that this host is to hold",
    handler=archives.take,
    secret=False,
)
RESTORE_OFFER = replace(BACKUP_OFFER, name="restore_offer", title="Hand over the backup to restore", phase="prepare")
RESTORE_KEYS = Step(
    "restore_keys",
    "Lend the keys for the archive of the old data",
    "restore",
    secrets.read_secrets,
    keys.lend_replaced,
    secret=True,
)
RESTORE_UNPACK, RESTORE_SWAP, RESTORE_FINISH = (
    Step(
        f"restore_{stage}",
        title,
        phase,
        restore.restore,
        restoring.restore,
        {"stage": stage},
        seconds=1800,
        awaits="the snapshot to be unpacked, and the services to stop",
    )
    for stage, title, phase in (
        ("unpack", "Unpack the snapshot beside the data", "restore"),
        ("swap", "Stop the services and swap the data", "restore"),
        ("finish", "Delete the old data", "clean"),
    )
)
RECOVER_HOLD, RECOVER_UNPACK, RECOVER_STOP, RECOVER_SWAP = (
    Step(
        f"recover_{stage}",
        title,
        "restore",
        recover.recover,
        restoring.restore,
        {"stage": stage},
        seconds=1800,
        awaits="the data to be copied, and the services to stop",
    )
    for stage, title in (
        ("hold", "Stop the surviving members"),
        ("unpack", "Keep a copy of the newest data, and make a new cluster from it"),
        ("stop", "Stop the services"),
        ("swap", "Swap the data"),
    )
)

# Adoption
ADOPTION_BACKUP = replace(UPGRADE_BACKUP, name="adoption_backup", handler=adopting.save)
BEGIN_MOVE = Step(
    "begin_move",
    "See that the cluster can spare the host, and note how it is",
    "turns",
    turn.begin,
    awaits=GATE.awaits,
)
STOP_MEMBERS = Step(
    "stop_members", "Stop kubeadm's etcd and control plane", "turns", turn.stop_members, awaits="the pods to stop"
)
STOP_NODE = Step(
    "stop_node",
    "Take kubeadm's kube-proxy and kubelet out of the way",
    "turns",
    turn.stop_node,
    awaits="kube-proxy's pod to end",
)
END_MOVE = Step("end_move", "Note that the host has moved", "turns", turn.arrive)
GO_BACK = Step(
    "go_back",
    "Put the host back as kubeadm had it",
    "turns",
    turn.put_back,
    seconds=600,
    awaits="kubeadm's pods to be back",
)
PUT_BACK = replace(
    GO_BACK,
    name="put_back",
    title="Put the host back, unless it has moved",
    phase="conclude",
    handler=adopting.put_back,
    closing=True,
    after="begin_move",
)
COMMIT = Step("commit", "Take kubeadm's files into the ledger, and hold its packages", "begin", turn.commit)
CLOSE_ADOPTION = Step("close_adoption", "Note that the adoption is over", "clean", turn.close)
# The API's objects of a cluster that is adopted
SPARE_PROXY = Step(
    "spare_proxy",
    "Keep kube-proxy's pods off the nodes that move",
    "api",
    adoption_objects.spare_proxy,
    on="api_server",
)
RETURN_OBJECTS = replace(
    SPARE_PROXY,
    name="return_objects",
    title="Give kube-proxy's pods all nodes again, and delete Slipway's objects",
    does=adoption_objects.return_objects,
)
RETIRE_OBJECTS = replace(
    SPARE_PROXY,
    name="retire_objects",
    title="Delete kube-proxy's DaemonSet, and end the approval of kubeadm's tokens",
    does=adoption_objects.retire_objects,
)
HAND_OVER_DNS = replace(
    SPARE_PROXY, name="hand_over_dns", title="Take over CoreDNS's objects", does=adoption_objects.hand_over_dns
)

# Bundles
COLLECT_PACKAGES = Step(
    "collect_packages",
    "Download the distribution's packages",
    "begin",
    software.collect,
    bundling.fetch_packages,
    seconds=1800,
    awaits="the download of packages",
)
BUNDLE = Step("bundle", "Write the bundle", "begin", None, bundling.write, seconds=7200)

# The description of a cluster that is to be adopted
DESCRIBE = (
    Step(
        "adopted_files", "Fetch the files that flags name", "survey", adoption_files.read, describing.fetch, secret=True
    ),
    Step("description", "Write adopted.yml", "survey", None, describing.write),
)

# Diagnosis
EVIDENCE = Step(
    "evidence",
    "Collect the host's logs and states",
    "verify",
    of_host.collect,
    diagnosing.collect,
    secret=True,
    seconds=90,
    awaits="the host's logs",
)
API_EVIDENCE = replace(
    EVIDENCE,
    name="api_evidence",
    title="Collect the API's lists and events",
    does=of_api.collect,
    on="api_server",
    awaits="the API's lists",
)
DIAGNOSIS = Step("diagnosis", "Write the archive", "conclude", None, diagnosing.write, closing=True)

# Removal
RETIRE_LOCAL_PROXY = Step("retire_local_proxy", "Remove the node's proxy", "verify", loadbalance, needs_all=True)
RETIRE_METRICS = Step("retire_metrics", "Stop exposing the host's metrics", "prepare", metrics, given=ABSENT)
RETIRE_COREDNS = Step("retire_coredns", "Remove CoreDNS", "verify", coredns, needs_all=True)
RETIRE_YURTHUB = Step("retire_yurthub", "Remove yurthub", "verify", yurthub, needs_all=True)
ETCD_LEAVE = replace(ETCD_PRUNE, name="etcd_leave", title="Remove the etcd members", phase="remove")
DELETE_NODES = Step("delete_nodes", "Delete the Nodes", "remove", departures.delete_nodes, on=API)
REMOVE_SERVICES = Step(
    "remove_services",
    "End the pods and remove the services",
    "remove",
    cleanup.clean,
    given={"scope": "services"},
    renews_lease=False,
    awaits="the removal of services, mounts and packages",
)
REMOVE_ETCD = replace(REMOVE_SERVICES, name="remove_etcd", title="Remove etcd and its data", given={"scope": "etcd"})
CLEAN = replace(
    REMOVE_SERVICES,
    name="clean",
    title="Remove all else that Slipway put there",
    phase="clean",
    handler=hosts.clean,
    given={"scope": "everything"},
)
RECORD = replace(CREDENTIALS, name="record", title="Update the host's record of the cluster", phase="clean")

# The end of a run
UNDO = replace(
    CLEAN.giving(spare_members=True),
    name="undo",
    title="Return the host to bare",
    phase="conclude",
    closing=True,
    after=FAILURE,
)
UNDO_NODES = replace(
    DELETE_NODES,
    name="undo_nodes",
    title="Delete the Nodes of hosts that were returned to bare",
    phase="conclude",
    handler=objects.undone,
    closing=True,
)
RELEASE = replace(
    LEASE, name="release", title="Release the lease", phase="conclude", given=ABSENT, closing=True, after="lease"
)
