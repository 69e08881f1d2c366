"""A value that doesn't print."""

from typing import Any

from ._native import MASK


class Secret:
    """A vault value, a password, or something made from one. It prints as the mask.

    It compares and tests as its value does, so `assert password != "changeme"` means what it says.
    """

    __slots__ = ("_value",)

    def __init__(self, value: object) -> None:
        self._value = value

    def reveal(self) -> Any:
        """The plain value."""
        return self._value

    def __repr__(self) -> str:
        return MASK

    def __format__(self, specification: str) -> str:
        return format(MASK, specification)

    def __eq__(self, other: object) -> bool:
        return self._value == (other._value if isinstance(other, Secret) else other)

    def __hash__(self) -> int:
        return hash(self._value)

    def __bool__(self) -> bool:
        return bool(self._value)
