"""Finished replicates in an SQLite file, which a kill at any moment leaves whole."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from pymc_heckbvs.studies.replicate import Key, Replicate, Verdict
from pymc_heckbvs.support.atomic import PathLike, require_writable
from pymc_heckbvs.support.errors import InputError

_APPLICATION = 0x68627673
_TABLES = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = 1;
CREATE TABLE IF NOT EXISTS definitions (name TEXT PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS replicates (
    design TEXT, method TEXT, replicate INTEGER, verdicts TEXT, seconds REAL, warning TEXT,
    error TEXT, PRIMARY KEY (design, method, replicate)
);
COMMIT;
"""


class Checkpoint:
    def __init__(self, database: sqlite3.Connection, path: PathLike | None) -> None:
        self._database, self._path = database, path

    def remember(self, name: str, text: str) -> str:
        """Return what the file has under this name, after storing `text` if it has nothing."""
        self._database.execute("INSERT OR IGNORE INTO definitions VALUES (?, ?)", (name, text))
        query = self._database.execute("SELECT text FROM definitions WHERE name = ?", (name,))
        return str(query.fetchone()[0])

    def require_same(self, name: str, text: str) -> None:
        if self.remember(name, text) != text:
            raise InputError(
                f"The {name} is not the one that {self._path} was begun with, so their replicates "
                "cannot be pooled. Use another checkpoint, or another name."
            )

    def finished(self) -> dict[Key, Replicate]:
        return {
            Key(*row[:3]): Replicate([Verdict(*one) for one in json.loads(row[3])], *row[4:])
            for row in self._database.execute("SELECT * FROM replicates")
        }

    def add(self, key: Key, replicate: Replicate) -> None:
        row = (*key, json.dumps(replicate.verdicts), *replicate[1:])
        self._database.execute("INSERT OR REPLACE INTO replicates VALUES (?,?,?,?,?,?,?)", row)


@contextlib.contextmanager
def opened(path: PathLike | None) -> Iterator[Checkpoint]:
    if path is not None:
        require_writable(path)
    place = ":memory:" if path is None else Path(path).expanduser().resolve()
    try:
        with contextlib.closing(sqlite3.connect(place, timeout=60, autocommit=True)) as database:
            owner, pages = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "page_count")
            )
            if pages and owner != _APPLICATION:
                raise sqlite3.DatabaseError("it is another program's database")
            database.executescript(_TABLES)
            yield Checkpoint(database, path)
    except sqlite3.Error as error:
        raise InputError(f"Cannot use {path} as a study's checkpoint: {error}.") from None
