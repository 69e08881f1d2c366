"""Checks that kkvars's time and memory grow no faster than its work, on made-up projects.

usage: python3 -m benches.growth KKVARS [SHAPE...]
"""

import sys

from . import inspecting, reading, running, storing  # noqa: F401 (each registers its shapes)
from .harness import main

sys.exit(main())
