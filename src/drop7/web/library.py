"""The game library: an SQLite database that any number of tabs and servers may share.

Each save is one transaction with optimistic locking: it names the revision that it replaces.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from drop7.errors import InputError, format_truncated

FORMAT_VERSION = 1  # stored as PRAGMA user_version
LOCAL_USER = "local"  # every other user is a guest
MAX_GUEST_BYTES = 64 * 2**20  # for all guests together

_DELETED_RETENTION = timedelta(days=7)
_LOCK_TIMEOUT_SECONDS = 30
_ROW_OVERHEAD_BYTES = 1024  # an upper bound on a row without its content
_SCHEMA = """
CREATE TABLE games (
    user TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    created TEXT NOT NULL,  -- ISO 8601, UTC
    updated TEXT NOT NULL,
    deleted TEXT,
    digest TEXT NOT NULL,
    summary TEXT NOT NULL,  -- JSON
    content TEXT NOT NULL,  -- JSON
    PRIMARY KEY (user, id)
)"""
_LISTED_COLUMNS = "id, revision, kind, name, created, updated, summary"

# The listed columns, merged with the fields of `summary` and, where it was selected, of `content`.
type Entry = dict[str, Any]


class UnknownGameError(InputError):
    """The library has no game with the requested id."""


class ConflictError(InputError):
    """The game has a newer revision than the one that the request names."""


@dataclass(frozen=True)
class StoredGame:
    """What one save writes.

    Attributes:
        kind: played, followed, watched or imported.
        default_name: The name of a new entry. A suffix makes it unique.
        digest: Equal for games with the same rules and moves.
        summary: JSON fields that a listing shows.
        content: JSON fields from which the game is rebuilt.
    """

    kind: str
    default_name: str
    digest: str
    summary: dict[str, Any]
    content: dict[str, Any]


class GameLibrary:
    """The games of `user` in `directory`/library.sqlite3. The default directory is the user's data directory.

    Every method raises InputError if the file cannot be read or written.
    """

    def __init__(self, directory: Path | None = None, user: str = LOCAL_USER) -> None:
        self.path = (directory or user_data_path("drop7-lab")) / "library.sqlite3"
        self.user = user

    def initialize(self) -> GameLibrary:
        """Create the database or check its version, purge long-deleted games, and return the library."""
        with self._open_transaction() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif version != FORMAT_VERSION:
                raise self._make_error(
                    f"its format version is {version}, and this release reads {FORMAT_VERSION}"
                )
            database.execute("DELETE FROM games WHERE deleted < ?", [_format_time(-_DELETED_RETENTION)])
        return self

    def list_entries(self) -> list[Entry]:
        """Return every game without its content, the most recently updated first."""
        return self._select(_LISTED_COLUMNS, "TRUE")

    def get_entry(self, game_id: str) -> Entry:
        """Return the game `game_id` with its content. Raises UnknownGameError."""
        if entry := self.find_entry("id", game_id):
            return entry
        raise UnknownGameError(f"the library has no game with the id {format_truncated(game_id)}")

    def find_entry(self, column: str, value: str) -> Entry | None:
        """Return the most recently updated game whose `column` (id, kind or digest) equals `value`, if any."""
        entries = self._select(f"{_LISTED_COLUMNS}, content", f"{column} = ?", value, limit=1)
        return entries[0] if entries else None

    def save_game(self, game_id: str, revision: int, game: StoredGame) -> Entry:
        """Store `game` as the successor of `revision` (0 for a new game), and return its entry.

        Saving a deleted game restores it, like `restore_game`. Repeating a save succeeds, so a client may retry.

        Raises:
            ConflictError: The stored game has another revision and other content.
        """
        summary, content, now = json.dumps(game.summary), json.dumps(game.content), _format_time()
        with self._open_transaction() as database:
            query = "SELECT revision, content FROM games WHERE user = ? AND id = ?"
            row = database.execute(query, [self.user, game_id]).fetchone()
            if row and row["revision"] != revision and row["content"] != content:
                raise ConflictError(
                    "this game was continued in another tab. It is now up to date here, and your last input"
                    " was not applied"
                )
            self._check_quota(database, len(content) - (len(row["content"]) if row else -_ROW_OVERHEAD_BYTES))
            self._clear_deletion(database, game_id)
            name = "" if row else self._make_unique_name(database, game.default_name)
            new_revision = row["revision"] + (row["content"] != content) if row else revision + 1
            saved_row = database.execute(
                "INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?) ON CONFLICT DO UPDATE SET"
                " revision = excluded.revision, updated = excluded.updated, digest = excluded.digest,"
                f" summary = excluded.summary, content = excluded.content RETURNING {_LISTED_COLUMNS}, content",
                [self.user, game_id, new_revision, game.kind, name, now, now, game.digest, summary, content],
            ).fetchone()
        return _parse_row(saved_row)

    def rename_game(self, game_id: str, name: str) -> None:
        """Give the game `game_id` the name `name`. Raises InputError if another game has it."""
        with self._open_transaction() as database:
            self._check_exists(database, game_id)
            query = "SELECT 1 FROM games WHERE user = ? AND id != ? AND name = ? AND deleted IS NULL"
            if database.execute(query, [self.user, game_id, name]).fetchone():
                raise InputError(f"another game is already called {format_truncated(name)}")
            database.execute(
                "UPDATE games SET name = ? WHERE user = ? AND id = ?", [name, self.user, game_id]
            )

    def delete_game(self, game_id: str, revision: int) -> None:
        """Mark the game `game_id` as deleted. Raises ConflictError if it has changed since `revision`."""
        with self._open_transaction() as database:
            query = "UPDATE games SET deleted = ? WHERE user = ? AND id = ? RETURNING revision"
            row = database.execute(query, [_format_time(), self.user, game_id]).fetchone()
            if row and row["revision"] != revision:
                raise ConflictError("this game was continued in another tab, so it was not deleted")

    def restore_game(self, game_id: str) -> None:
        """Undo `delete_game`; a name that was reused gets a suffix. Raises UnknownGameError if the game was purged."""
        with self._open_transaction() as database:
            self._check_exists(database, game_id)
            self._clear_deletion(database, game_id)

    def _select(self, columns: str, condition: str, *values: str, limit: int = -1) -> list[Entry]:
        query = f"SELECT {columns} FROM games WHERE user = ? AND deleted IS NULL AND {condition}"
        with self._open_transaction("DEFERRED") as database:
            rows = database.execute(f"{query} ORDER BY updated DESC LIMIT ?", [self.user, *values, limit])
            return [_parse_row(row) for row in rows]

    def _check_exists(self, database: sqlite3.Connection, game_id: str) -> None:
        query = "SELECT 1 FROM games WHERE user = ? AND id = ?"
        if not database.execute(query, [self.user, game_id]).fetchone():
            raise UnknownGameError(f"the library has no game with the id {format_truncated(game_id)}")

    def _clear_deletion(self, database: sqlite3.Connection, game_id: str) -> None:
        """Restore the game `game_id` under a unique name, if it is marked as deleted."""
        query = "SELECT name FROM games WHERE user = ? AND id = ? AND deleted IS NOT NULL"
        if row := database.execute(query, [self.user, game_id]).fetchone():
            query = "UPDATE games SET name = ?, deleted = NULL WHERE user = ? AND id = ?"
            database.execute(query, [self._make_unique_name(database, row["name"]), self.user, game_id])

    def _make_unique_name(self, database: sqlite3.Connection, stem: str) -> str:
        query = "SELECT name FROM games WHERE user = ? AND deleted IS NULL"
        names = {name for (name,) in database.execute(query, [self.user])}
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in candidates if name not in names)

    def _check_quota(self, database: sqlite3.Connection, added_bytes: int) -> None:
        if self.user != LOCAL_USER:
            query = "SELECT total(length(content) + ?) FROM games WHERE user != ?"
            (used_bytes,) = database.execute(query, [_ROW_OVERHEAD_BYTES, LOCAL_USER]).fetchone()
            if used_bytes + added_bytes > MAX_GUEST_BYTES:
                raise InputError(
                    f"the guests' games have reached the limit of {MAX_GUEST_BYTES // 2**20} MiB"
                )

    @contextmanager
    def _open_transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """Yield a new connection in a transaction, which an exception rolls back. IMMEDIATE takes the write lock."""
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            with closing(
                sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS, autocommit=True)
            ) as database:
                database.row_factory = sqlite3.Row
                database.execute(f"BEGIN {mode}")
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise self._make_error(getattr(error, "strerror", None) or str(error)) from None

    def _make_error(self, cause: str) -> InputError:
        location = f" {format_truncated(str(self.path), 200)}" * (self.user == LOCAL_USER)
        return InputError(
            f"cannot use the game library{location}: {cause}; --library names another directory"
        )


def _parse_row(row: sqlite3.Row) -> Entry:
    entry = dict(row)
    summary, content = entry.pop("summary"), entry.pop("content", "{}")
    return entry | json.loads(summary) | json.loads(content)


def _format_time(offset: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) + offset).isoformat(timespec="microseconds")
