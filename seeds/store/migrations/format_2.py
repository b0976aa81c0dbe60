"""From format 1 to format 2.

Events keep their arrival times, agents their places, and the outbox its bytes. Cases are worked
out again. What format 1 did not keep of an event is put on the list to fetch.
"""

import json

from seeds.domain.lanes import Lane
from seeds.domain.reasons import VERDICT_REASONS, Slip
from seeds.domain.snapshot import EventType
from seeds.protocol.bodies import Role
from seeds.protocol.content import content_fields
from seeds.protocol.events import compact, load_json
from seeds.protocol.reading import conditions
from seeds.protocol.work import STOCK_BITS
from seeds.store import schema
from seeds.store.database import Database
from seeds.store.moderation import Moderation
from seeds.store.wanted import Need

_TABLES = (
    *("events", "marks", "trust", "rejected", "tasks", "accounts"),
    *("cases", "unreviewed", "plugin_checks", "tallies"),
)
_COPY = f"""
INSERT INTO events (seq, id, kind, role, author, created_at, seen_at, subject, body)
SELECT seq, id, kind,
    CASE WHEN kind IN (7, 9) THEN {Role.MARK:d} WHEN subject IS NULL THEN {Role.NONE:d}
    ELSE CASE kind
        WHEN 0 THEN {Role.PROFILE:d} WHEN 2 THEN {Role.HINT:d} WHEN 4 THEN {Role.DECLARATION:d}
        WHEN 6 THEN {Role.VOTE:d} WHEN 50 THEN {Role.REQUEST:d} WHEN 51 THEN {Role.ACCEPT:d}
        WHEN 52 THEN iif(body IS NULL, {Role.RESULT:d}, {Role.STRAY_RESULT:d})
        WHEN 53 THEN iif(body LIKE '["passed"%', {Role.PASSED:d}, {Role.FAILED:d})
        WHEN 54 THEN {Role.PAYMENT:d} WHEN 55 THEN {Role.CANCEL:d} END
    END,
    author, created_at, seen_at,
    iif(kind IN (0, 4) OR (kind = 52 AND body IS NOT NULL), NULL, subject),
    -- A profile's work was not kept. Until it is fetched, it counts as what a stock relay asks.
    iif(kind = 0 AND id < '001', substr(body, 1, length(body) - 1) || ',{STOCK_BITS}]', body)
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
SELECT id, {Need.IN_TIME:d}, '' FROM old_events
WHERE (kind = 0 AND id < '0008' AND author NOT IN (SELECT subject FROM old_cases WHERE stage = 5))
    OR (kind IN (2, 52) AND seen_at > (SELECT max(seen_at) FROM old_events) - 3600);
"""

_ERRANDS: dict[str, tuple[EventType, Lane]] = {
    **dict.fromkeys(("first_task", "reissued"), (EventType.TASK, Lane.FIRST_TASK)),
    **dict.fromkeys(("retry", "spoiled"), (EventType.TASK, Lane.REPEAT)),
    **dict.fromkeys(Slip, (EventType.HINT, Lane.HINT)),
    **dict.fromkeys(VERDICT_REASONS, (EventType.VERDICT, Lane.PROMPT_ANSWER)),
    **dict.fromkeys(("release", "refund"), (EventType.ANNOUNCEMENT, Lane.ANNOUNCEMENT)),
    "keepalive": (EventType.KEEPALIVE, Lane.KEEPALIVE),
    "trust_vote": (EventType.VOTE, Lane.VOTE),
    "profile": (EventType.PROFILE, Lane.IDENTITY),
    "declaration": (EventType.DECLARATION, Lane.IDENTITY),
}
_LANES_OF_OPEN_TASKS = {2: Lane.OPEN_VERDICT, 3: Lane.OPEN_ANNOUNCEMENT}


def mirror(db: Database) -> None:
    for (index,) in db.run("SELECT name FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"):
        db.run(f"DROP INDEX {index}")
    for table in _TABLES:
        db.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.run_script(schema.MIRROR)
    db.run_script(_COPY)
    _read_conditions(db)
    marks = Moderation(db)
    for target, latest in db.run("SELECT target, max(seen_at * (kind = 7)) FROM marks GROUP BY 1"):
        marks.apply(target, latest)
    for table in _TABLES:
        db.run(f"DROP TABLE old_{table}")


def outbox(db: Database) -> None:
    for event_id, wire, text in db.run("SELECT id, event, purpose FROM outbox"):
        try:
            old, event = load_json(text), load_json(wire)
            event_type, lane = _ERRANDS[old["reason"]]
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
        if event_type is EventType.HINT:
            new["subject"] = f"hint {new['agent']}"
        db.run("UPDATE outbox SET purpose = ? WHERE id = ?", (json.dumps(new), event_id))


def _read_conditions(db: Database) -> None:
    """`high_stakes` and `min_provider_trust`, from the content that format 1 kept."""
    sql = """SELECT seq, body, content FROM old_events WHERE kind = 50 AND seq > ?
             AND (content LIKE '%high_stakes%' OR content LIKE '%min_provider_trust%') LIMIT 100"""
    last = 0
    while rows := db.run(sql, (last,)):
        for last, body, content in rows:
            fields = [*json.loads(body), *conditions(content_fields(content) or {})]
            db.run("UPDATE events SET body = ? WHERE seq = ?", (compact(fields), last))
