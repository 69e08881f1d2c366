"""Runs a real project with Ansible and with kkvars on throwaway hosts, and compares what they did.

    python3 -m benches.real kubespray CHECKOUT --lab LAB --work FOLDER
    python3 -m benches.real playbook PROJECT/site.yml --lab LAB --work FOLDER --debs nginx

It needs root, Debian 12, and the Ansible to compare with on the PATH. Ansible's recording in FOLDER is used again as
long as it is there. The exit status is 1 if anything differs.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import kubespray, plan
from .compare import differences, speed_table
from .lab import Lab
from .record import Step, Tool, is_recorded, load, record


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["kubespray", "playbook"])
    parser.add_argument("source", type=Path, help="Kubespray's checkout, or a playbook at the top of its project")
    parser.add_argument("--lab", type=Path, required=True, help="the folder that holds the program `lab`")
    parser.add_argument("--work", type=Path, required=True, help="where the copy and the recordings go; not under /tmp")
    parser.add_argument("--kkvars", type=Path, default=Path("target/release/kkvars"))
    parser.add_argument("--debs", nargs="+", default=[], help="the packages that the playbook installs")
    parser.add_argument("--ansible-env", nargs="+", default=[], metavar="NAME=VALUE", help="such as Mitogen's")
    parser.add_argument("--steps", type=int, help="run only so many of the steps")
    parser.add_argument("--only", choices=["ansible", "kkvars", "report", "recovery"], help="do just this part")
    return parser.parse_args()


def set_up(lab: Lab, arguments: argparse.Namespace, project: Path) -> None:
    """The lab's controller keeps only what is under the lab's folder."""
    source = arguments.source if arguments.kind == "kubespray" else arguments.source.parent
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(source, project, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    shutil.rmtree(lab.folder / "credentials", ignore_errors=True)
    if arguments.debs:
        lab.call("debs", *arguments.debs)
    if arguments.kind == "kubespray" and not (lab.folder / "kubespray-vars.yml").exists():
        subprocess.run([lab.tools / "kubespray/prepare", lab.folder], env=lab.environment, check=True)


def main() -> int:
    arguments = parse_arguments()
    work = arguments.work.resolve()
    lab = Lab(arguments.lab.resolve(), os.environ.get("LAB_NAME", f"real{os.getpid()}"), work / "lab")
    is_kubespray = arguments.kind == "kubespray"
    project = lab.folder / arguments.kind
    if is_kubespray:
        steps = kubespray.steps(lab)
    else:
        steps = [Step(name, [arguments.source.name, "-i", "../inventory.ini"]) for name in ("install", "second")]
    steps = steps[: arguments.steps]

    def run(name: str, command: list[str], steps: list[Step]) -> None:
        shutil.rmtree(work / name, ignore_errors=True)
        set_up(lab, arguments, project)
        try:
            lab.fresh(3 if is_kubespray else 1)
            if name == "kkvars":
                plan.record(lab, steps[0], project, work / name)
            for step in steps:
                record(lab, step, Tool(command, os.environ["PATH"]), project, work / name)
        finally:
            lab.call("down")

    lab.folder.mkdir(parents=True, exist_ok=True)
    if arguments.only in (None, "ansible") and not all(is_recorded(work / "ansible", step) for step in steps):
        run("ansible", ["env", "ANSIBLE_PIPELINING=true", *arguments.ansible_env, "ansible-playbook"], steps)
    if arguments.only == "ansible":
        return 0
    kkvars = [str(lab.folder / "kkvars"), "run"]
    if arguments.only != "report":
        shutil.copy(arguments.kkvars, kkvars[0])
    if arguments.only == "recovery":
        steps = kubespray.recovery_steps(lab)
        run("recovery", kkvars, steps)
        return 0 if all(all(load(work / "recovery", step).checks.values()) for step in steps) else 1
    if arguments.only != "report":
        run("kkvars", kkvars, steps)
    return 0 if arguments.only == "kkvars" else report(work, steps)


def report(work: Path, steps: list[Step]) -> int:
    recordings = {step.name: (load(work / "ansible", step), load(work / "kkvars", step)) for step in steps}
    found = [f"plan: {each}" for each in plan.differences(work / "kkvars", recordings["install"][1])]
    for name, (ansible, kkvars) in recordings.items():
        found += [f"{name}: {each}" for each in differences(ansible, kkvars)]
    print(*found, speed_table(recordings), f"{len(found)} differences", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
