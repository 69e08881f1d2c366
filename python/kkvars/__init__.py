"""The values of Ansible's and KubeKey's host variables, and where they come from."""

from ._answers import Definition, Explanation, Finding
from ._errors import Error, NeedsRunError, ProjectWarning, UndefinedError, UnknownHostError, VaultError
from ._native import VERSION
from ._project import Project
from ._secret import Secret

__version__ = VERSION

__all__ = [
    "Definition",
    "Error",
    "Explanation",
    "Finding",
    "NeedsRunError",
    "Project",
    "ProjectWarning",
    "Secret",
    "UndefinedError",
    "UnknownHostError",
    "VaultError",
]
