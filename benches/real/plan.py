"""Whether the files that `kkvars plan` calls known before an install are what the hosts then hold."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from .lab import Lab
from .record import Recording, Step


def record(lab: Lab, install: Step, project: Path, into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    arguments = [word for word in install.arguments if word != "-b"]
    command = ["sh", "-c", '"$@" >"$0"', str(lab.folder / "plan.json"), str(lab.folder / "kkvars"), "plan"]
    command += [*arguments, "--show-secrets", "-o", "json"]
    lab.start(command, project, os.environ["PATH"], into / "plan.log").wait()
    (lab.folder / "plan.json").rename(into / "plan.json")


def known_contents(folder: Path) -> dict[tuple[str, str], list[tuple[bool, str | None]]]:
    """By host and path, the writes from the last sure one on: whether each is sure, and its content if known."""
    writes: dict[tuple[str, str], list[tuple[bool, str | None]]] = {}
    plays = json.loads((folder / "plan.json").read_text())["plays"]
    for outcome in (outcome for play in plays for task in play["tasks"] for outcome in task["outcomes"]):
        for call in outcome.get("calls", []):
            is_sure = outcome["runs"] == call["runs"] == "will"
            for file in call.get("files", []):
                if not isinstance(file["path"], str):
                    continue
                for host in [call["delegate"]] if "delegate" in call else outcome["hosts"]:
                    earlier = writes.setdefault((str(host), file["path"]), [])
                    if is_sure:
                        earlier.clear()
                    earlier.append((is_sure, file["content"] if file["known"] else None))
    return writes


def differences(folder: Path, install: Recording) -> Iterator[str]:
    """A file that only may be written counts if the run wrote it."""
    count = 0
    for (host, path), writes in known_contents(folder).items():
        contents = [content for _, content in writes]
        if host not in install.files or not all(isinstance(content, str) for content in contents):
            continue
        held = install.files[host].get(path)
        if held is None and not any(is_sure for is_sure, _ in writes):
            continue
        count += 1
        if held is None or held.content not in contents:
            yield f"{host}:{path} {'is missing' if held is None else 'has other content'}"
    print(f"plan: compared {count} known files")
