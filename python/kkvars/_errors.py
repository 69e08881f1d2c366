"""What can go wrong. No message quotes a secret."""


class Error(Exception):
    """The base of all errors. An attribute that doesn't apply is None."""

    message: str
    """What is wrong, without the place, the host and the hint that `str()` adds."""
    host: str | None = None
    variable: str | None = None
    file: str | None = None
    line: int | None = None
    hint: str | None = None


class UnknownHostError(Error):
    """A host, group or pattern names nothing."""


class UndefinedError(Error):
    """A variable, key or index doesn't exist."""


class NeedsRunError(Error):
    """Only a run knows the value. The message names the task or the fact that it waits for."""


class VaultError(Error):
    """No password opens an encrypted value or file."""


class ProjectWarning(UserWarning):
    """What the command would print as a warning."""
