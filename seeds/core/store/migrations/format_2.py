"""Takes a file from format 1 to format 2.

Events keep their arrival times, agents keep their places in line, and the outbox keeps its signed
events. Work items are worked out again. If format 1 did not store a needed part of an event, the
event is listed to be fetched again.

Format 2 is released, so this file has its own copy of that format's tables, names and numbers.
"""

import json

from seeds.core.store.database import Database
from seeds.protocol.events import compact, load_json
from seeds.protocol.reading import conditions, content_fields

_SCHEMA = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind INTEGER NOT NULL,
    role INTEGER NOT NULL,
    author TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    seen_at REAL NOT NULL,
    subject TEXT,
    body TEXT,
    hidden INTEGER NOT NULL DEFAULT 0,
    marked_at REAL NOT NULL DEFAULT 0
);
CREATE INDEX events_by_subject ON events (subject, role, hidden, created_at, id)
    WHERE subject IS NOT NULL;
CREATE INDEX events_by_voice ON events (subject, role, hidden, author, created_at) WHERE +role > 4
    AND subject IS NOT NULL;
CREATE INDEX events_by_author ON events (author, role, hidden, created_at);
CREATE INDEX events_by_date ON events (kind, created_at);
CREATE INDEX accepts_by_arrival ON events (subject, seen_at, created_at, id)
    WHERE +role = 4 AND +hidden = 0;
CREATE INDEX events_by_mark ON events (subject, marked_at) WHERE marked_at > 0;
CREATE TABLE marks (
    target TEXT, kind INTEGER, author TEXT, seen_at REAL NOT NULL,
    PRIMARY KEY (target, kind, author)
) WITHOUT ROWID;
CREATE INDEX marks_by_author ON marks (author);
CREATE TABLE trust (agent TEXT PRIMARY KEY, score REAL, applied INTEGER NOT NULL DEFAULT 1)
    WITHOUT ROWID;
CREATE INDEX unknown_trust ON trust (agent) WHERE score IS NULL;
CREATE INDEX unapplied_trust ON trust (agent) WHERE NOT applied;
CREATE TABLE rejected (id TEXT PRIMARY KEY, kind INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE wanted (id TEXT, need INTEGER NOT NULL, task TEXT, PRIMARY KEY (id, need, task))
    WITHOUT ROWID;
CREATE INDEX wanted_by_need ON wanted (need);
CREATE TABLE orders (id TEXT PRIMARY KEY, author TEXT, body TEXT NOT NULL);
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL,
    requester TEXT NOT NULL,
    reserved_for TEXT,
    keepalive INTEGER NOT NULL,
    bulk INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    amount TEXT,
    payee TEXT,
    paid_at INTEGER,
    locked_until INTEGER,
    thief TEXT,
    passed_result TEXT,
    passed_at REAL
);
CREATE INDEX tasks_by_newcomer ON tasks (reserved_for, requester) WHERE reserved_for IS NOT NULL;
CREATE INDEX tasks_by_date ON tasks (requester, created_at);
CREATE INDEX keepalive_tasks ON tasks (requester, created_at) WHERE keepalive;
CREATE INDEX locking_tasks ON tasks (requester, locked_until) WHERE locked_until IS NOT NULL;
CREATE INDEX stolen_tasks ON tasks (requester, created_at) WHERE thief IS NOT NULL;
CREATE TABLE accounts (
    agent TEXT PRIMARY KEY,
    balance TEXT NOT NULL,
    verified_tasks INTEGER NOT NULL,
    spent TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    first_seen REAL,
    declared_at REAL,
    active_at INTEGER,
    stage INTEGER,
    signed_up_at REAL,
    rank REAL,
    bits INTEGER NOT NULL,
    in_crowd INTEGER NOT NULL,
    is_rival INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX agents_by_work ON agents (bits, rank) WHERE is_rival;
CREATE TABLE cases (
    subject TEXT, topic INTEGER,
    reason TEXT NOT NULL,
    lane INTEGER,
    merit INTEGER NOT NULL,
    rank REAL NOT NULL,
    waiting_since REAL,
    due REAL,
    waits_on TEXT,
    need REAL,
    PRIMARY KEY (subject, topic)
) WITHOUT ROWID;
CREATE INDEX cases_in_line ON cases (topic, lane, merit DESC, rank) WHERE lane IS NOT NULL;
CREATE INDEX cases_by_wait ON cases (topic, waiting_since) WHERE waiting_since IS NOT NULL;
CREATE INDEX cases_by_due ON cases (due) WHERE due IS NOT NULL;
CREATE INDEX cases_by_condition ON cases (waits_on, reason, need) WHERE waits_on IS NOT NULL;
CREATE TABLE pending (
    turn INTEGER, subject TEXT, is_task INTEGER, PRIMARY KEY (turn, subject, is_task)
) WITHOUT ROWID;
CREATE TABLE checks (result TEXT PRIMARY KEY, assessment TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE unchecked (task TEXT PRIMARY KEY, capability TEXT NOT NULL, rank INTEGER NOT NULL);
CREATE INDEX unchecked_in_line ON unchecked (capability, rank);
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
"""

_TABLES = (
    *("events", "marks", "trust", "rejected", "tasks", "accounts"),
    *("cases", "unreviewed", "plugin_checks", "tallies"),
)
# The numbers after THEN are roles, as `protocol.bodies.Role` had them in format 2.
_COPY = """
INSERT INTO events (seq, id, kind, role, author, created_at, seen_at, subject, body)
SELECT seq, id, kind,
    CASE WHEN kind IN (7, 9) THEN 15 WHEN subject IS NULL THEN 0
    ELSE CASE kind
        WHEN 0 THEN 1 WHEN 2 THEN 12 WHEN 4 THEN 2
        WHEN 6 THEN 14 WHEN 50 THEN 3 WHEN 51 THEN 4
        WHEN 52 THEN iif(body IS NULL, 5, 10)
        WHEN 53 THEN iif(body LIKE '["passed"%', 6, 7)
        WHEN 54 THEN 8 WHEN 55 THEN 9 END
    END,
    author, created_at, seen_at,
    iif(kind IN (0, 4) OR (kind = 52 AND body IS NOT NULL), NULL, subject),
    -- A profile's work was not kept. Until it is fetched, it counts as what a stock relay asks.
    iif(kind = 0 AND id < '001', substr(body, 1, length(body) - 1) || ',12]', body)
FROM old_events;
INSERT INTO marks SELECT * FROM old_marks;
INSERT INTO trust (agent, score) SELECT * FROM old_trust;
INSERT OR IGNORE INTO trust (agent) SELECT author FROM old_marks WHERE kind = 7;
INSERT INTO rejected SELECT * FROM old_rejected;
INSERT INTO tasks (seq, requester, reserved_for, keepalive, created_at, amount, payee,
    locked_until, bulk, task_id) SELECT old_tasks.*, 0, id FROM old_tasks JOIN events USING (seq);
INSERT INTO accounts SELECT * FROM old_accounts;
INSERT INTO checks SELECT * FROM old_plugin_checks;
INSERT INTO tallies SELECT * FROM old_tallies WHERE name NOT LIKE 'case:%';
INSERT INTO agents (id, name, signed_up_at, rank, bits, in_crowd, is_rival)
SELECT subject, '', since, since, 0, 0, 0 FROM old_cases
WHERE service = 'requester' AND (stage > 1 OR reason = 'ignored') AND reason != 'too_old'
    AND since > 0;
INSERT OR IGNORE INTO pending
SELECT 0, iif(kind = 50, id, author), kind = 50 FROM old_events WHERE kind IN (0, 4, 50, 52);
INSERT INTO wanted
SELECT id, 2, '' FROM old_events
WHERE (kind = 0 AND id < '0008' AND author NOT IN (SELECT subject FROM old_cases WHERE stage = 5))
    OR (kind IN (2, 52) AND seen_at > (SELECT max(seen_at) FROM old_events) - 3600);
"""
# Roles 3 to 9 make up a task's thread. Flags hide only those, and a revocation a few more.
_HIDE = """
UPDATE events SET (hidden, marked_at) = (
    SELECT CASE WHEN max(marks.kind = 9) THEN 2
        WHEN count(*) >= 3 OR total(max(score, 0)) >= 1 THEN 1 ELSE 0 END,
        coalesce(max(marks.seen_at), 0)
    FROM marks LEFT JOIN trust ON agent = marks.author
    WHERE target = events.id
        AND iif(marks.kind = 9, marks.author = events.author, events.role BETWEEN 3 AND 9)
) WHERE role BETWEEN 1 AND 11 AND id IN (SELECT target FROM marks)
"""

_HINTS = "near_miss no_profile no_task_id wrong_task_id answered_by_reply not_your_task"
_VERDICTS = """check_passed check_failed late cancelled replaced wrong_payee not_accepted
    already_paid disputed hidden ignored max_supply"""
_TYPES_AND_LANES = {
    **dict.fromkeys(("first_task", "reissued"), ("task", 20)),
    **dict.fromkeys(("retry", "spoiled"), ("task", 110)),
    **dict.fromkeys(_HINTS.split(), ("hint", 320)),
    **dict.fromkeys(_VERDICTS.split(), ("verdict", 50)),
    **dict.fromkeys(("release", "refund"), ("announcement", 170)),
    "keepalive": ("keepalive", 310),
    "trust_vote": ("vote", 370),
    "profile": ("profile", 0),
    "declaration": ("declaration", 0),
}
_LANES_OF_OPEN_TASKS = {2: 350, 3: 360}


def mirror(db: Database) -> None:
    for (index,) in db.run("SELECT name FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"):
        db.run(f"DROP INDEX {index}")
    for table in _TABLES:
        db.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.run_script(_SCHEMA)
    db.run_script(_COPY)
    _read_conditions(db)
    db.run(_HIDE)
    for table in _TABLES:
        db.run(f"DROP TABLE old_{table}")


def outbox(db: Database) -> None:
    for event_id, wire, text in db.run("SELECT id, event, purpose FROM outbox"):
        try:
            old, event = load_json(text), load_json(wire)
            event_type, lane = _TYPES_AND_LANES[old["reason"]]
            priority = old.pop("priority")
            named = {tag[0]: tag[1] for tag in reversed(event["tags"]) if len(tag) > 1}
        except (TypeError, KeyError) as error:
            raise db.damaged("an entry is unreadable") from error
        new = old | {
            "errand": event_type,
            "lane": _LANES_OF_OPEN_TASKS.get(priority, lane),
            "agent": named.get("p", ""),
            "capability": named.get("cap_wanted", ""),
            "waiting_since": old["waiting_since"] or None,
        }
        if event_type == "hint":
            new["subject"] = f"hint {new['agent']}"
        db.run("UPDATE outbox SET purpose = ? WHERE id = ?", (json.dumps(new), event_id))


def _read_conditions(db: Database) -> None:
    """Add `high_stakes` and `min_provider_trust` to tasks, from the content in format 1."""
    sql = """SELECT seq, body, content FROM old_events WHERE kind = 50 AND seq > ?
             AND (content LIKE '%high_stakes%' OR content LIKE '%min_provider_trust%') LIMIT 100"""
    last = 0
    while rows := db.run(sql, (last,)):
        for last, body, content in rows:
            fields = [*json.loads(body), *conditions(content_fields(content) or {})]
            db.run("UPDATE events SET body = ? WHERE seq = ?", (compact(fields), last))
