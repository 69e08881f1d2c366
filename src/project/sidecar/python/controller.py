"""Sets the user's Ansible up as its own commands would."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from ansible import context
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugin_loaders
from ansible.release import __version__
from ansible.utils.collection_loader import AnsibleCollectionConfig

# From 2.19 on, text is a template only if it is marked as trusted. Before, unless it is marked as unsafe.
MODERN = tuple(int(part) for part in __version__.split(".")[:2]) >= (2, 19)

playbook_folders: list[str] = []
folders_known = 0


def start() -> None:
    context.CLIARGS = ImmutableDict()
    # Before 2.15, importing the module did this.
    if hasattr(plugin_loaders, "init_plugin_loader"):
        plugin_loaders.init_plugin_loader()


def add_folders(folders: list[str]) -> None:
    """Searches playbooks' and roles' folders from now on."""
    global folders_known
    folders_known += len(folders)
    for folder in folders:
        if os.path.isdir(folder):
            plugin_loaders.add_all_plugin_dirs(folder)
        if os.path.isdir(os.path.join(folder, "collections")):
            playbook_folders.append(folder)
            AnsibleCollectionConfig.playbook_paths = playbook_folders


class AskedSecret(vault.VaultSecret):  # type: ignore[misc]
    """A vault password that stays in kkvars until a plugin opens something."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index

    @property
    def bytes(self) -> Any:
        from . import wire

        return wire.ask("vault_password", index=self.index)


@cache
def vault_secrets() -> list[tuple[str, AskedSecret]]:
    from . import wire

    secrets = [(label, AskedSecret(index)) for index, label in enumerate(wire.ask("vault_labels"))]
    if MODERN and not vault.VaultSecretsContext.current(optional=True):
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(secrets))
    return secrets


def data_loader() -> Any:
    """A new one each time, since its cache would hide that a file was encrypted."""
    loader = DataLoader()
    loader.set_vault_secrets(vault_secrets())
    return loader
