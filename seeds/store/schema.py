"""The tables of format 1. A change here needs a new `FORMAT_VERSION` and a migration.

Amounts are hex text: strangers' rewards do not fit in 64 bits.
"""

MIRROR = """
-- The log. `subject` is the task or agent that an event is about, and `body` is what it says.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind INTEGER NOT NULL,
    author TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    seen_at REAL NOT NULL,
    subject TEXT,
    body TEXT,
    content TEXT
);
CREATE INDEX events_by_subject ON events (subject, kind, created_at) WHERE subject IS NOT NULL;
CREATE INDEX events_by_date ON events (kind, created_at);

-- Flags and revocations.
CREATE TABLE marks (
    target TEXT, kind INTEGER, author TEXT, created_at INTEGER NOT NULL,
    PRIMARY KEY (target, kind, author)
) WITHOUT ROWID;
CREATE INDEX marks_by_author ON marks (author);
CREATE TABLE trust (agent TEXT PRIMARY KEY, score REAL NOT NULL) WITHOUT ROWID;

-- What the relay holds and counts, but does not verify.
CREATE TABLE rejected (id TEXT PRIMARY KEY, kind INTEGER NOT NULL) WITHOUT ROWID;

-- The ledger. `payee` is set while the task pays, and `locked_until` while it locks its reward.
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    requester TEXT NOT NULL,
    reserved_for TEXT,
    keepalive INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    amount TEXT,
    payee TEXT,
    locked_until INTEGER
);
CREATE INDEX tasks_by_newcomer ON tasks (reserved_for, requester) WHERE reserved_for IS NOT NULL;
CREATE INDEX tasks_by_date ON tasks (requester, created_at);
CREATE INDEX keepalive_tasks ON tasks (requester, created_at) WHERE keepalive;
CREATE INDEX locking_tasks ON tasks (requester, locked_until) WHERE locked_until IS NOT NULL;
CREATE TABLE accounts (
    agent TEXT PRIMARY KEY,
    balance TEXT NOT NULL,
    verified_tasks INTEGER NOT NULL,
    spent TEXT NOT NULL
) WITHOUT ROWID;

-- The latest outcome for each agent (the requester's cases) and task (the verifier's).
CREATE TABLE cases (
    subject TEXT, service TEXT,
    reason TEXT NOT NULL,
    stage INTEGER,
    since REAL NOT NULL,
    priority INTEGER,
    due REAL,
    debtor TEXT,
    PRIMARY KEY (subject, service)
) WITHOUT ROWID;
CREATE INDEX cases_in_line ON cases (service, priority, since) WHERE priority IS NOT NULL;
CREATE INDEX cases_by_due ON cases (due) WHERE due IS NOT NULL;
CREATE INDEX cases_by_debtor ON cases (debtor) WHERE debtor IS NOT NULL;
CREATE TABLE unreviewed (subject TEXT, is_task INTEGER, PRIMARY KEY (subject, is_task))
    WITHOUT ROWID;
CREATE TABLE plugin_checks (result TEXT PRIMARY KEY, assessment TEXT NOT NULL) WITHOUT ROWID;

-- Running counts, so that no gauge needs a scan.
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
"""

OUTBOX = """
CREATE TABLE outbox (id TEXT PRIMARY KEY, event BLOB NOT NULL, purpose TEXT NOT NULL);
"""
