"""Kinds that are added by writing one module: heads, backbones and modalities."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping


class Registry[T](Mapping[str, T]):
    """The `attribute` of each module in `package`, by the module's name with hyphens.

    A module is imported when it is first asked for. Code hashes do not follow that import, so a
    key must name `module(name)` itself, and no other kind's code can then change the key.
    """

    def __init__(self, package: str, attribute: str) -> None:
        self.package, self.attribute = package, attribute
        modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
        self.names = sorted(module.name.replace("_", "-") for module in modules)

    def module(self, name: str) -> str:
        return f"{self.package}.{name.replace('-', '_')}"

    def __getitem__(self, name: str) -> T:
        if name not in self.names:
            raise KeyError(name)
        kind: T = getattr(importlib.import_module(self.module(name)), self.attribute)
        return kind

    def __contains__(self, name: object) -> bool:
        return name in self.names  # without importing it, which for a backbone loads torch

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
