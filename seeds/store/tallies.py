"""Running counts, kept in memory. The mirror saves them with each commit."""

from seeds.store.database import Database


class Tallies:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._counts: dict[str, int] = dict(db.run("SELECT name, count FROM tallies"))
        self._changed: set[str] = set()

    def __getitem__(self, name: str) -> int:
        return self._counts.get(name, 0)

    def add(self, name: str, change: int) -> None:
        self._counts[name] = self._counts.get(name, 0) + change
        self._changed.add(name)

    def clear(self) -> None:
        for name, count in self._counts.items():
            self.add(name, -count)

    def save(self) -> None:
        if self._changed:
            rows = [(name, self._counts[name]) for name in self._changed]
            self._db.run_many("INSERT OR REPLACE INTO tallies VALUES (?, ?)", rows)
            self._changed.clear()
