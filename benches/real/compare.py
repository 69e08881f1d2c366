"""The differences between Ansible's recording of a step and kkvars's."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator

from .lab import File
from .record import Recording

# Files that differ between any two runs of one tool, and each tool's own.
IGNORED_PATHS = re.compile(
    r"""
    ^/var/(log|cache|tmp|backups)/ | ^/var/lib/(systemd|apt|private|cni)/ | /__pycache__ | /\.ansible(/|$) | ^/root$
    | ^/etc/machine-id$ | /\.kube/cache/ | ^/var/lib/kubelet/\w+_pods_state$
    | ^/var/.*\.(pid|lock)$ | ^/etc/.*\.db$  # Berkeley DB gives each file a random id.
    """,
    re.VERBOSE,
)

# Keys and times, in a file's name or text.
CHANCE = [
    (r"(?s)-----BEGIN ([A-Z ]+)-----.*?-----END \1-----", r"<\1>"),
    (r"\bLS0tLS1CRUdJTi[\w+/=]+", "<PEM in base64>"),
    (r"ssh-ed25519 \S+ lab", "<the lab's key>"),
    (r'(?<=\tsecret ")[\w+/=]{44}', "<rndc's key>"),
    (r"(?<=oken: )[a-z0-9]{6}\.[a-z0-9]{16}\b", "<token>"),
    (r"(?<=- sha256:)[0-9a-f]{64}", "<hash of a key>"),
    (r"\d{4}(-\d\d){5}", "<time>"),
    (r"\.\d+\.\d{4}-\d\d-\d\d@\d\d:\d\d:\d\d~", ".<time>~"),
]


def recap(log: str) -> dict[str, int]:
    """Which host counts a `run_once` task is chance in Ansible, so only the sums of `ok` and `skipped` are kept.

    `group_by` lists the hosts in the order that they finish it, and the first of them runs such a task.
    """
    counts: Counter[str] = Counter()
    for host, columns in re.findall(r"^(\S+) +: (ok=.*)$", log, re.MULTILINE):
        for column, count in re.findall(r"(\w+)=(\d+)", columns):
            counts[column if column in ("ok", "skipped") else f"{host} {column}"] += int(count)
    return counts


def changes(log: str) -> Counter[str]:
    """Each task that changed a host or failed there, as often as it did."""
    found: Counter[str] = Counter()
    for task, lines in re.findall(r"(?ms)^(?:TASK|RUNNING HANDLER) \[(.*?)\] \*+$(.*?)(?=^(?:TASK|RUNN|PLAY))", log):
        for status, host in set(re.findall(r"(?m)^(changed|fatal|failed): \[([^] ]+)", lines)):
            found[f"{status} on {host}: {task}"] += 1
    return found


def without_chance(text: str, recording: Recording) -> str:
    text = text.replace(recording.folder, "<folder>")
    for pattern, replacement in CHANCE:
        text = re.sub(pattern, replacement, text)
    return text


def steady_files(recording: Recording) -> dict[str, File]:
    found = {}
    for host, files in recording.files.items():
        for path, file in files.items():
            if not IGNORED_PATHS.search(path):
                content = without_chance(file.content, recording)
                found[f"{host}:{without_chance(path, recording)}"] = File(file.kind, file.mode, file.owner, content)
    return found


def file_differences(theirs: dict[str, File], ours: dict[str, File]) -> Iterator[str]:
    for path in sorted(theirs.keys() | ours.keys()):
        their, our = theirs.get(path), ours.get(path)
        if their is None or our is None:
            yield f"only {'Ansible' if our is None else 'kkvars'} leaves {path}"
        elif (their.kind, their.mode, their.owner) != (our.kind, our.mode, our.owner):
            yield f"{path} is {our.kind}{our.mode} {our.owner}, not {their.kind}{their.mode} {their.owner}"
        elif their.content != our.content:
            lines = difflib.unified_diff(their.content.split("\n"), our.content.split("\n"), n=0, lineterm="")
            yield "\n    ".join([f"{path} differs", *(line[:160] for line in list(lines)[3:9])])


def differences(ansible: Recording, kkvars: Recording) -> Iterator[str]:
    if (ansible.status, ansible.checks) != (kkvars.status, kkvars.checks):
        yield f"the status is {kkvars.status} with {kkvars.checks}, not {ansible.status} with {ansible.checks}"
    theirs, ours = recap(ansible.log), recap(kkvars.log)
    for column in sorted(theirs.keys() | ours.keys()):
        if theirs[column] != ours[column]:
            yield f"the recap has {column}={ours[column]}, not {theirs[column]}"
    their_changes, our_changes = changes(ansible.log), changes(kkvars.log)
    yield from (f"only Ansible: {each}" for each in their_changes - our_changes)
    yield from (f"only kkvars: {each}" for each in our_changes - their_changes)
    yield from file_differences(steady_files(ansible), steady_files(kkvars))


def speed_table(recordings: dict[str, tuple[Recording, Recording]]) -> str:
    """Each cell has Ansible's figure and then kkvars's. Wall times can be compared only if the loads are low."""
    rows = ["| step | wall, s | controller CPU, s | hosts' CPU, s | load |", "| --- | --- | --- | --- | --- |"]
    for name, (ansible, kkvars) in recordings.items():
        theirs, ours = ansible.cost, kkvars.cost
        pairs = [
            (theirs.wall, ours.wall),
            (theirs.controller_cpu, ours.controller_cpu),
            (theirs.hosts_cpu, ours.hosts_cpu),
        ]
        cells = [f"{their:.1f} / {our:.1f} ({their / our:.1f}x)" for their, our in pairs]
        rows.append(f"| {name} | {' | '.join(cells)} | {theirs.load:.1f} / {ours.load:.1f} |")
    return "\n".join(rows)
