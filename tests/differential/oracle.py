"""Render each template on stdin, one JSON string a line, as Ansible renders a variable.

Prints one JSON object a line: {"value": repr}, {"error": message}, or {"exhausted": reason}
where the answer depends on the machine. The variables come from variables.yml in the current folder.
"""

import contextvars
import gc
import json
import resource
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from ansible import template as templating
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugin_loaders

MOST_MEMORY = 1 << 30
MOST_SECONDS = 1
LONGEST_ANSWER = 1 << 20

# Before 2.19 all text is trusted, and `omit` is a variable that holds text.
IS_OLDER = not hasattr(templating, "trust_as_template")
OMIT = "__omit_place_holder__" + "0" * 40


def trusted(text: str) -> str:
    return text if IS_OLDER else templating.trust_as_template(text)


def as_a_task_gets_it(value: object) -> object:
    """What 2.19 does at the end of each template, and older versions on the way to a module."""
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, Mapping):
        return {as_a_task_gets_it(key): as_a_task_gets_it(item) for key, item in value.items() if item != OMIT}
    if isinstance(value, (list, tuple)):
        return [as_a_task_gets_it(item) for item in value]
    return value


class OutOfTime(BaseException):
    """Not an Exception, so that Ansible does not take it for the template's own failure."""


def give_up(_signal: int, _frame: FrameType | None) -> None:
    raise OutOfTime


def was_caused_by(kind: type[BaseException], error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, kind) or was_caused_by(kind, error.__context__))


def text_of(value: object) -> str:
    try:
        return repr(value)
    except ValueError:  # An integer with more digits than Python prints.
        return "0" * LONGEST_ANSWER


def answer(loader: DataLoader, variables: dict[str, Any], template: str) -> dict[str, str]:
    # A container keeps the template from being the whole value, where `omit` is an error of its own.
    holder = {"value": trusted(template)}
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
        rendered = templating.Templar(loader=loader, variables=variables).template(holder)
        if IS_OLDER:
            rendered = as_a_task_gets_it(rendered)
        text = text_of(rendered["value"]) if rendered else "<<Omit>>"
    except (Exception, OutOfTime) as error:  # noqa: BLE001 - any failure is an answer
        if was_caused_by(OutOfTime, error):
            return {"exhausted": "time"}
        return {"exhausted": "memory"} if was_caused_by(MemoryError, error) else {"error": ascii(str(error))[:2000]}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return {"value": text} if len(text) < LONGEST_ANSWER else {"exhausted": "length"}


def main() -> None:
    # Before 2.15, importing the module did this.
    if hasattr(plugin_loaders, "init_plugin_loader"):
        plugin_loaders.init_plugin_loader()
    loader = DataLoader()
    loader.set_basedir(str(Path.cwd()))
    variables = loader.load(trusted(Path("variables.yml").read_text(encoding="utf-8")))
    if IS_OLDER:
        variables["omit"] = OMIT
    gc.freeze()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    signal.signal(signal.SIGVTALRM, give_up)
    for line in sys.stdin:
        # A template that is cut off leaves Ansible's context variables in disorder.
        print(json.dumps(contextvars.copy_context().run(answer, loader, variables, json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
