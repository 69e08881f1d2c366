"""Runs one of Ansible's modules on a host, from the folder that this file is in.

The arguments are the module's full name, and `report` if an uncaught exception is to become its result.
"""

import json
import os
import runpy
import sys


def main() -> None:
    root = os.path.dirname(sys.argv[0])
    name, on_exception = sys.argv[1:]
    del sys.argv[1:]
    sys.path.insert(0, root)
    # A module that moves to another Python, as `apt` does, finds itself again through these.
    whereabouts = {"_module_fqn": name, "_modlib_path": root}
    try:
        runpy.run_module(name, whereabouts, "__main__", True)
    except Exception as error:
        if on_exception != "report":
            raise
        message = str(error).strip() or type(error).__name__
        print("\n" + json.dumps({"failed": True, "exception": {"msg": message}}))
        sys.exit(1)


if __name__ == "__main__":
    main()
