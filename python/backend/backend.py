"""Maturin's build backend, with one more step: it adds the native `kkvars` command to the wheel.

Maturin packs a module or a command, but not both.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

# Maturin's `data` in pyproject.toml. It refuses to work unless this exists.
SCRIPTS = Path("target/wheel-data/scripts")
SCRIPTS.mkdir(parents=True, exist_ok=True)

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"

build_sdist = maturin.build_sdist
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    """Build the command, and then have maturin build the module and pack both."""
    shutil.copy(build_command(config_settings), SCRIPTS)
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_command(config_settings: Settings) -> str:
    """Build it with those of maturin's options that decide where and how cargo builds."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    parser.add_argument("--target-dir", dest="target-dir")
    chosen, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))
    options = [f"--{name}={value}" for name, value in vars(chosen).items() if value]

    # With --workspace, dependencies get the features that the module needs too, and are built once.
    command = ["cargo", "build", "--locked", "--workspace", "--bin=kkvars", "--message-format=json-render-diagnostics"]
    built = subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE)
    messages = (json.loads(line) for line in built.stdout.splitlines())
    return next(str(message["executable"]) for message in messages if message.get("executable"))
