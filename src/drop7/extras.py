"""Checks for optional dependencies."""

from importlib.util import find_spec

from drop7.errors import Drop7Error


class MissingExtra(Drop7Error, ImportError):
    """An optional feature was used without its dependencies."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtra`, with the command that installs `extra`, unless all `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtra(
            f'this needs {" and ".join(missing)}; in a clone of Drop7 lab, run: pip install ".[{extra}]"'
        )
