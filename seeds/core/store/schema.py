"""Defines the tables of the present format. A change here needs a step in `migrations`.

Amounts are hex text: strangers' rewards do not fit in 64 bits. Nothing here, or in any query,
needs a newer SQLite than 3.34.
"""

MIRROR = """
-- `subject` is the task or agent that an event is about, and `body` is what it says.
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
-- The plus keeps a query that names this condition from being planned as a range of roles.
CREATE INDEX events_by_voice ON events (subject, role, hidden, author, created_at) WHERE +role > 4
    AND subject IS NOT NULL;
CREATE INDEX events_by_author ON events (author, role, hidden, created_at);
CREATE INDEX events_by_date ON events (kind, created_at);
CREATE INDEX accepts_by_arrival ON events (subject, seen_at, created_at, id)
    WHERE +role = 4 AND +hidden = 0;
CREATE INDEX events_by_mark ON events (subject, marked_at) WHERE marked_at > 0;

-- `marks` holds flags and revocations. A NULL score in `trust` has yet to be fetched.
CREATE TABLE marks (
    target TEXT, kind INTEGER, author TEXT, seen_at REAL NOT NULL,
    PRIMARY KEY (target, kind, author)
) WITHOUT ROWID;
CREATE INDEX marks_by_author ON marks (author);
CREATE TABLE trust (agent TEXT PRIMARY KEY, score REAL, applied INTEGER NOT NULL DEFAULT 1)
    WITHOUT ROWID;
CREATE INDEX unknown_trust ON trust (agent) WHERE score IS NULL;
CREATE INDEX unapplied_trust ON trust (agent) WHERE NOT applied;

-- These are events that the relay holds and counts, but whose id or signature is wrong.
CREATE TABLE rejected (id TEXT PRIMARY KEY, kind INTEGER NOT NULL) WITHOUT ROWID;

-- These events are to be looked up by id. Each task that waits on one has a row of its own.
CREATE TABLE wanted (id TEXT, need INTEGER NOT NULL, task TEXT, PRIMARY KEY (id, need, task))
    WITHOUT ROWID;
CREATE INDEX wanted_by_need ON wanted (need);

-- `author` is NULL until the log has the order.
CREATE TABLE orders (id TEXT PRIMARY KEY, author TEXT, body TEXT NOT NULL);

-- `payee` is set while the task pays, and `locked_until` while it locks its reward.
-- `is_disowned` is set if a retired key signed the task, and `rotate` did not list it as ours.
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
    passed_at REAL,
    is_disowned INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX tasks_by_newcomer ON tasks (reserved_for, requester, is_disowned)
    WHERE reserved_for IS NOT NULL;
CREATE INDEX tasks_by_date ON tasks (requester, is_disowned, created_at);
CREATE INDEX tasks_by_payee ON tasks (payee, requester, is_disowned) WHERE payee IS NOT NULL;
CREATE INDEX keepalive_tasks ON tasks (requester, is_disowned, created_at) WHERE keepalive;
CREATE INDEX locking_tasks ON tasks (requester, is_disowned, locked_until)
    WHERE locked_until IS NOT NULL;
CREATE INDEX stolen_tasks ON tasks (requester, is_disowned, created_at) WHERE thief IS NOT NULL;
CREATE TABLE accounts (
    agent TEXT PRIMARY KEY,
    balance TEXT NOT NULL,
    verified_tasks INTEGER NOT NULL,
    spent TEXT NOT NULL
) WITHOUT ROWID;

-- `is_rival` is set if the agent counts toward a crowd.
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

-- `cases` holds the work items, and `topic` is an item's type. Those with a lane are in line.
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

-- Each task that offers a job has a row. `is_live` is set while it pays or may yet.
CREATE TABLE offers (
    task TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    agent TEXT NOT NULL,
    capability TEXT NOT NULL,
    reward INTEGER NOT NULL,
    issued_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    changed_at REAL NOT NULL,
    is_live INTEGER NOT NULL,
    is_paid INTEGER NOT NULL,
    result TEXT,
    score REAL,
    is_accepted INTEGER NOT NULL,
    lost_answer INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX offers_by_job ON offers (job);
CREATE INDEX offers_by_agent ON offers (agent, issued_at, changed_at);

-- The columns up to `input` come from the jobs file, and `position` is NULL if it lacks the job.
-- The rest sum up the job's offers. `is_due` is set while the job needs another.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    position INTEGER,
    capability TEXT,
    reward INTEGER,
    input TEXT,
    state TEXT NOT NULL DEFAULT 'waiting',
    agent TEXT,
    is_accepted INTEGER NOT NULL DEFAULT 0,
    is_due INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX jobs_by_state ON jobs (state, position, agent);
CREATE INDEX jobs_by_agent ON jobs (agent, state, is_accepted) WHERE agent IS NOT NULL;
CREATE INDEX jobs_due ON jobs (capability, agent, position, reward)
    WHERE is_due AND position IS NOT NULL;

-- While a jobs file is set, each agent that may take jobs has a row for each of its capabilities.
CREATE TABLE providers (
    capability TEXT,
    agent TEXT,
    is_paid INTEGER,
    alive_at REAL NOT NULL,
    offered_at INTEGER NOT NULL,
    hold_up TEXT NOT NULL,
    free_at REAL NOT NULL,
    notice_about TEXT,
    PRIMARY KEY (capability, is_paid, agent)
) WITHOUT ROWID;
CREATE INDEX providers_by_agent ON providers (agent);
CREATE INDEX providers_to_tell ON providers (notice_about) WHERE notice_about IS NOT NULL;

CREATE TABLE checks (result TEXT PRIMARY KEY, assessment TEXT NOT NULL, is_provisional INTEGER)
    WITHOUT ROWID;
-- These tasks await a check. `capability` is set only in the queues of the capabilities' workers.
CREATE TABLE unchecked (
    task TEXT PRIMARY KEY, queue INTEGER, capability TEXT, rank INTEGER, buyer TEXT, turn INTEGER
);
CREATE INDEX unchecked_in_line ON unchecked (queue, capability, rank, turn);
CREATE INDEX unchecked_by_buyer ON unchecked (buyer, queue, capability, rank, turn);

-- These running counts spare each gauge a scan.
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
"""

OUTBOX = """
CREATE TABLE outbox (id TEXT PRIMARY KEY, event BLOB NOT NULL, purpose TEXT NOT NULL);
"""
