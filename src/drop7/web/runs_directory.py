"""The saved runs and studies under one directory. A name from a browser is looked up, never joined to a path."""

import os
from collections.abc import Iterator
from pathlib import Path

from drop7.errors import InputError, format_truncated
from drop7.results.store.reader import is_run, is_study

_MAX_DEPTH = 3  # directory levels below the root


class RunsDirectory:
    """Read-only access to the runs under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def list_names(self) -> list[str]:
        """Return the relative path of each run and study. The root itself is `.`."""
        names = (directory.relative_to(self.root).as_posix() for directory in self._walk_runs())
        return [name for name in names if name.isprintable()]

    def find_run(self, name: str) -> Path:
        """Return the directory of the run or study `name`. Raises InputError unless `list_names` has it."""
        if name not in self.list_names():
            raise InputError(f"the runs directory has no run called {format_truncated(name)}")
        return self.validate_links(name)

    def validate_links(self, name: str) -> Path:
        """Return the directory of the listed `name`. Raises InputError if a symbolic link in it leaves the root."""
        directory = self.root / name
        links = (path for path in directory.rglob("*") if path.is_symlink())
        if not all(Path(os.path.realpath(link)).is_relative_to(self.root) for link in links):
            raise InputError(
                f"{format_truncated(name)} has a symbolic link that leads out of the runs directory"
            )
        return directory

    def _walk_runs(self) -> Iterator[Path]:
        for path, subdirectories, files in os.walk(self.root):  # does not follow symbolic links
            directory = Path(path)
            can_descend = len(directory.relative_to(self.root).parts) < _MAX_DEPTH
            subdirectories[:] = sorted(
                name for name in subdirectories if can_descend and not name.startswith(".")
            )
            if files and (is_run(directory) or is_study(directory)):
                yield directory
