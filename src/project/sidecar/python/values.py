"""Python's values to and from the lines that `wire.rs` describes."""

from __future__ import annotations

import base64
import datetime
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ansible import errors, template
from ansible.module_utils.common.text.converters import to_text
from ansible.parsing import vault
from ansible.utils import unsafe_proxy
from jinja2 import Undefined, UndefinedError
from markupsafe import Markup

from .controller import MODERN, vault_secrets

if MODERN:
    from ansible._internal._templating import _jinja_common as markers
    from ansible._internal._templating._utils import Omit as OMIT

    Encrypted = vault.EncryptedString
else:
    from ansible.parsing.yaml.objects import AnsibleVaultEncryptedUnicode

    Encrypted = AnsibleVaultEncryptedUnicode
    OMIT = "__omit_place_holder__kkvars"

UNDEFINED_ERROR = errors.AnsibleUndefinedVariable


class Unfit(Exception):
    """What a plugin did has no counterpart in kkvars."""


@dataclass
class Held:
    """A failure or an object that stays in kkvars. Its number holds for one request."""

    number: int
    message: str
    is_undefined: bool


@dataclass
class Tagged:
    """A value that goes out under a tag, such as `!secret`."""

    tag: str
    content: object


class Hint(str):
    """An undefined value's message, which remembers the failure behind it."""

    __slots__ = ("held",)
    held: Held


def held_behind(undefined: Any) -> Held:
    held: Held = undefined._undefined_hint.held
    return held


def stand_in(number: int, kind: str, message: str) -> object:
    held = Held(number, message, kind == "undefined")
    if kind == "object":
        from .variables import Variables

        return Variables(held)
    hint = Hint(message or kind)
    hint.held = held
    if MODERN:
        return markers.UndefinedMarker(hint=hint, _no_template_source=True)
    return template.AnsibleUndefined(hint=hint)


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


class GuardedList(list[Any]):
    """Fails when an undefined item is read, as Ansible's lazy containers do."""

    def __getitem__(self, index: Any) -> Any:
        return guarded(defined(super().__getitem__(index)))

    def __iter__(self) -> Iterator[Any]:
        return map(defined, super().__iter__())


class GuardedDict(dict[Any, Any]):
    """The same for a dict."""

    def __getitem__(self, key: Any) -> Any:
        return defined(super().__getitem__(key))

    def __iter__(self) -> Iterator[Any]:
        # With this overridden, `dict` and `update` read each item through `__getitem__`.
        return super().__iter__()

    def get(self, key: Any, default: Any = None) -> Any:
        return defined(super().get(key, default))

    def pop(self, *args: Any) -> Any:
        return defined(super().pop(*args))

    def items(self) -> Any:
        return ((key, self[key]) for key in self)

    def values(self) -> Any:
        return (self[key] for key in self)

    def copy(self) -> GuardedDict:
        return GuardedDict(super().items())


def guarded(value: Any) -> Any:
    """`value` with a guard on each container that holds something undefined."""
    if type(value) is list:
        items = [guarded(item) for item in value]
        return GuardedList(items) if any(isinstance(item, Undefined) for item in items) else items
    if type(value) is dict:
        entries = {key: guarded(item) for key, item in value.items()}
        return GuardedDict(entries) if any(isinstance(item, Undefined) for item in entries.values()) else entries
    return value


def encrypted(envelope: str) -> object:
    if MODERN:
        return Encrypted(ciphertext=envelope)
    value = Encrypted(envelope)
    value.vault = LateVault()
    return value


class LateVault:
    """Asks kkvars for the passwords only when a value is opened."""

    def decrypt(self, *args: Any, **kwargs: Any) -> Any:
        return vault.VaultLib(vault_secrets()).decrypt(*args, **kwargs)


def failure_of(error: BaseException) -> object:
    """The undefined value whose use raised `error`, if that is what happened."""
    if MODERN and isinstance(error, markers.MarkerError):
        return error.source
    if isinstance(error, (UndefinedError, UNDEFINED_ERROR)):
        hint = error.args[0] if error.args else None
        return hint.held if isinstance(hint, Hint) else Tagged("!undefined", str(error))
    return None


def trusted(text: str) -> object:
    return template.trust_as_template(text) if MODERN else text


def is_trusted(text: str) -> bool:
    if MODERN:
        return type(text) is not str and bool(template.is_trusted_as_template(text))
    return not hasattr(text, "__UNSAFE__")


def moment(date: str, time: str | None, east: int | None) -> datetime.date:
    if time is None:
        return datetime.date.fromisoformat(date)
    zone = None if east is None else datetime.timezone(datetime.timedelta(seconds=east))
    return datetime.datetime.fromisoformat(f"{date}T{time[:15]}").replace(tzinfo=zone)


UNTAG: dict[str, Callable[[Any], object]] = {
    "!bytes": base64.b64decode,
    "!float": float,
    "!held": lambda parts: stand_in(*parts),
    "!int": int,
    "!map": lambda items: dict(zip(items[::2], items[1::2])),
    "!markup": Markup,
    "!omit": lambda _: OMIT,
    "!template": trusted,
    "!time": lambda parts: moment(*parts),
    "!tuple": tuple,
    "!unsafe": str if MODERN else unsafe_proxy.wrap_var,
    "!vault": encrypted,
}


def untagged(entries: dict[str, Any]) -> object:
    if len(entries) == 1:
        for tag, content in entries.items():
            if tag in UNTAG:
                return UNTAG[tag](content)
    return entries


def decode(line: bytes) -> Any:
    return json.loads(line, object_hook=untagged)


def encode(value: object) -> bytes:
    return json.dumps(plain(value), separators=(",", ":")).encode()


def plain(value: Any) -> object:
    """What JSON can write."""
    if value is None or value is True or value is False:
        return value
    if isinstance(value, str):
        return plain_text(value)
    if isinstance(value, Undefined):
        hint = value._undefined_hint
        return plain(hint.held) if isinstance(hint, Hint) else {"!undefined": str(value._undefined_message)}
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else {"!int": str(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"!float": str(value)}
    if isinstance(value, GuardedList):
        return [plain(item) for item in list.__iter__(value)]
    if isinstance(value, GuardedDict):
        return plain_map(dict(dict.items(value)))
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        held = getattr(value, "held_in_kkvars", None)
        return plain(held) if isinstance(held, Held) else plain_map(value)
    return plain_rarity(value)


def plain_text(text: str) -> object:
    if isinstance(text, Markup):
        return {"!markup": text}
    if not MODERN and text == OMIT:
        return {"!omit": None}
    return {"!template": text} if "{" in text and is_trusted(text) else text


def plain_map(entries: Mapping[Any, Any]) -> object:
    if all(isinstance(key, str) and not key.startswith("!") for key in entries):
        return {key: plain(item) for key, item in entries.items()}
    pairs = [(key if isinstance(key, str) else plain(key), plain(item)) for key, item in entries.items()]
    return {"!map": [part for pair in pairs for part in pair]}


def plain_rarity(value: Any) -> object:
    if value is OMIT:
        return {"!omit": None}
    if isinstance(value, Held):
        return {"!held": value.number}
    if isinstance(value, Tagged):
        return {value.tag: plain(value.content)}
    if isinstance(value, Encrypted):
        return {"!vault": to_text(value._ciphertext)}
    if isinstance(value, (bytes, bytearray)):
        return {"!bytes": base64.b64encode(value).decode()}
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset()
        east = None if offset is None else int(offset.total_seconds())
        return {"!time": [value.date().isoformat(), value.time().isoformat(), east]}
    if isinstance(value, datetime.date):
        return {"!time": [value.isoformat(), None, None]}
    if isinstance(value, tuple):
        return {"!tuple": [plain(item) for item in value]}
    if isinstance(value, Iterable) and type(value).__module__ in ("builtins", "collections", "itertools"):
        return [plain(item) for item in value]
    raise Unfit(f"it gave a value of type {type(value).__name__}, which is not data")
