"""Times `kkvars lsp` on whole Kubespray with 6 nodes, beside a cold `check` of cluster.yml.

usage: editor.py KKVARS KUBESPRAY [EDITS]

KUBESPRAY is a checkout, which is copied. The server finds the inventory and all playbooks by itself.
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playbook import cost, inventory

Json = dict[str, Any]
TYPO = "no_such_name_"
VARIABLE = "kube_network_plugin"
# Each file, and what is added to its end to make a finding.
MISTAKES = {
    "inventory/cluster6/group_vars/k8s_cluster/k8s-cluster.yml": "added: '{{ %s }}'\n",
    "roles/kubernetes/node/defaults/main.yml": "kubelet_max_pods: '{{ %s }}'\n",
    "roles/kubernetes/node/tasks/main.yml": "- debug: {msg: '{{ %s }}'}\n",
    "roles/kubernetes/node/templates/kubelet.env.v1beta1.j2": "{{ %s }}\n",
}
HOVERS = {
    "inventory/cluster6/group_vars/k8s_cluster/k8s-cluster.yml": VARIABLE + ":",
    "roles/kubespray_defaults/defaults/main/download.yml": "downloads:",
    "roles/kubernetes/node/tasks/main.yml": "kube_proxy_mode",
    "roles/kubernetes/node/templates/kubelet.env.v1beta1.j2": "kube_config_dir",
}


class Editor:
    def __init__(self, kkvars: Path, root: Path) -> None:
        self.root = root
        self.server = subprocess.Popen([kkvars, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.count = 0
        self.request("initialize", {"rootUri": root.as_uri(), "capabilities": {}})
        self.send({"method": "initialized", "params": {}})

    def send(self, message: Json) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def wait_for(self, is_wanted: Callable[[Json], bool]) -> Json:
        assert self.server.stdout
        while True:
            length = int(self.server.stdout.readline().split(b":")[1])
            self.server.stdout.readline()
            message: Json = json.loads(self.server.stdout.read(length))
            if is_wanted(message):
                return message

    def request(self, method: str, params: Json | None) -> Any:
        self.count += 1
        self.send({"id": self.count, "method": method, "params": params})
        return self.wait_for(lambda message: message.get("id") == self.count)["result"]

    def set_text(self, file: str, added: str, method: str = "didChange") -> None:
        self.count += 1
        text = (self.root / file).read_text() + added
        document = {"uri": (self.root / file).as_uri(), "version": self.count, "text": text}
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.send({"method": f"textDocument/{method}", "params": params})

    def seconds_to_finding(self, file: str) -> float:
        name = f"{TYPO}{self.count}x"
        start = time.perf_counter()
        self.set_text(file, MISTAKES[file] % name)
        self.wait_for(lambda message: name in json.dumps(message))
        return time.perf_counter() - start

    def seconds_to_whole_check(self, file: str) -> float:
        """An edit that makes no finding is answered only by the whole check."""
        start = time.perf_counter()
        self.set_text(file, "")
        self.wait_for(lambda message: message.get("params", {}).get("version") == self.count)
        return time.perf_counter() - start

    def seconds_to_hover(self, file: str) -> float:
        lines = (self.root / file).read_text().splitlines()
        name = re.compile(rf"^[^#]*?\b({HOVERS[file]})")
        line, found = next((number, found) for number, text in enumerate(lines) if (found := name.match(text)))
        position = {"line": line, "character": found.start(1)}
        document = {"uri": (self.root / file).as_uri()}
        start = time.perf_counter()
        hover = self.request("textDocument/hover", {"textDocument": document, "position": position})
        assert "node4" in hover["contents"]["value"], hover
        return time.perf_counter() - start

    def mebibytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.server.pid)])) / 1024

    def close(self) -> None:
        self.request("shutdown", None)
        self.send({"method": "exit"})
        self.server.wait()


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    kkvars, kubespray = (Path(argument).resolve() for argument in sys.argv[1:3])
    edits = int(sys.argv[3]) if len(sys.argv) == 4 else 1_000
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "kubespray"
        shutil.copytree(kubespray, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        hosts = inventory(root, root / "inventory", 6)
        cold = cost([kkvars, "check", "--playbook", "cluster.yml", "-i", hosts], root, 7)
        print(f"editor, a cold check: {cold}", flush=True)

        def report(what: str, times: list[float], target: str) -> None:
            seconds = statistics.median(times)
            print(f"editor, {what}: {seconds * 1000:.1f} ms; {seconds / cold.seconds:.3f} of it{target}", flush=True)

        editor = Editor(kkvars, root)
        for file in MISTAKES | HOVERS:
            editor.set_text(file, "", "didOpen")
        for file in HOVERS:
            editor.seconds_to_hover(file)
            report(f"a warm hover in {file}", [editor.seconds_to_hover(file) for _ in range(15)], " (under 0.1)")
        for file in MISTAKES:
            report(f"a new finding in {file}", [editor.seconds_to_finding(file) for _ in range(7)], " (under 0.5)")
            report("the whole check after an edit there", [editor.seconds_to_whole_check(file)], "")

        files, sizes = list(MISTAKES), []
        for number in range(edits):
            editor.seconds_to_finding(files[number % len(files)])
            sizes.append(editor.mebibytes())
        tenth = max(edits // 10, 1)
        early, late = statistics.median(sizes[tenth : 2 * tenth]), statistics.median(sizes[-tenth:])
        print(f"editor, memory over {edits:,} edits: {early:.0f} to {late:.0f} MiB; {late / early:.2f} (at most 1.1)")
        editor.close()


if __name__ == "__main__":
    main()
