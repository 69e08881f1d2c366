"""The life of a three-node cluster."""

from .lab import Lab
from .record import Fault, Step

COMMON = ["-b", "-i", "../inventory.ini", "-i", "../kubespray.ini", "-e", "@../kubespray-vars.yml"]


def steps(lab: Lab) -> list[Step]:
    cluster = {"cluster": [str(lab.tools / "kubespray/check"), "3"]}
    kubectl = [str(lab.tools / "lab"), "sh", "node1", "kubectl"]
    node3 = {"node3": [*kubectl, "get", "node", "node3"]}
    ready = {
        "ready": [*kubectl, "wait", "node", "node1", "node2", "node3", "--for", "condition=Ready", "--timeout=90s"]
    }
    return [
        Step("install", ["cluster.yml", *COMMON], cluster),
        Step("second", ["cluster.yml", *COMMON], cluster),
        Step("limit", ["cluster.yml", *COMMON, "--limit", "node3"], cluster),
        Step("remove", ["remove-node.yml", *COMMON, "-e", "node=node3", "-e", "skip_confirmation=yes"], node3),
        # scale.yml adds a worker and no etcd member, so `check` stops after it has set up the pods' network.
        Step("scale", ["scale.yml", *COMMON, "--limit", "node3"], cluster | ready),
        Step("reset", ["reset.yml", *COMMON, "-e", "reset_confirmation=yes"]),
    ]


def recovery_steps(lab: Lab) -> list[Step]:
    """One install that is killed inside `kubeadm init`, then loses a host inside `kubeadm join`, and then ends."""
    cluster = {"cluster": [str(lab.tools / "kubespray/check"), "3"]}
    control_plane_starts = ["test", "-e", "/var/lib/kubelet/config.yaml"]
    joins = ["pgrep", "-f", "^[^ ]*kubeadm join"]

    def cut_off_node3() -> None:
        lab.succeeds("node3", ["sh", "-c", "kill -KILL $(pgrep -u deploy -x sshd)"])

    def until_done(host: str) -> dict[str, list[str]]:
        wait = "while pgrep -x kubeadm; do sleep 1; done"
        return {"finished": [str(lab.tools / "lab"), "sh", host, "sh", "-c", wait]}

    install = ["cluster.yml", *COMMON]
    return [
        Step("killed", install, until_done("node1"), Fault("node1", control_plane_starts, lab.kill_controller)),
        Step("lost", install, until_done("node3"), Fault("node3", joins, cut_off_node3)),
        Step("again", install, cluster),
    ]
