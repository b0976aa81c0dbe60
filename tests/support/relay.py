"""The real `anp2-relay`, in a process of its own on loopback."""

import json
import random
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx

from tests.support.forks import FORKS
from tests.support.waiting import wait_until

TREASURY = "53f0e3e0485ccdf48ba1854908a8460e13fe0e078d9066ac65aa2b597c9d7916"
LIMITS_LIFTED = {"RATE_LIMIT_MAX_EVENTS": 10**6, "RATE_LIMIT_MAX_PER_IP": 10**7}


def _serve(*arguments):
    from tests.support.relay_launcher import serve

    serve(*arguments)


def free_port():
    """From below the ephemeral range, so that no outgoing connection takes it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def plain_client(base_url=""):
    """Return a client for plain HTTP, which saves the time that loading certificates takes."""
    limits = httpx.Limits(keepalive_expiry=2)
    return httpx.Client(base_url=base_url, trust_env=False, verify=False, timeout=60, limits=limits)


class Relay:
    """`constants` override those of `anp2_relay.server`. With none, its limits are stock."""

    def __init__(self, folder, constants=None, env=None):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.db = Path(folder) / "relay.db"
        self.log_file = Path(folder) / "relay.log"
        self.constants = dict(constants or {})
        self.env = dict(env or {})
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = plain_client(self.url)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        arguments = (self.db, self.port, self.constants, self.env, self.log_file)
        self.process = FORKS.Process(target=_serve, args=arguments, daemon=True)
        self.process.start()
        wait_until(self._answers, "the relay to start", timeout=60)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.join()

    def _answers(self):
        assert self.process.is_alive(), self.log_file.read_text()
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False

    def post(self, event):
        headers = {"content-type": "application/json"}
        response = self.http.post("/events", content=event.to_wire(), headers=headers)
        assert response.is_success, response.text
        return event

    def load(self, events):
        """Write straight to its database, as an import would: any date, no limit, no broadcast."""
        with closing(sqlite3.connect(self.db, timeout=30)) as db, db:
            for e in events:
                tags = json.dumps(e.tags, separators=(",", ":"))
                row = (e.id, e.agent_id, e.created_at, e.kind, tags, e.content, e.sig, e.created_at)
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                tag_rows = [(e.id, tag[0], tag[1]) for tag in e.tags if len(tag) > 1]
                db.executemany("INSERT INTO tags VALUES (?, ?, ?)", tag_rows)

    def events(self, kind, author=None, tag=None):
        """Every such event, hidden or not, in order of arrival, with its JSON content as `body`."""
        sql, values = "SELECT * FROM events WHERE kind = ?", [kind]
        if author:
            sql, values = sql + " AND agent_id = ?", [*values, author]
        if tag:
            # Not by the relay's tag index, which a kill in mid-insert leaves incomplete.
            sql += " AND instr(tags_json, ?)"
            values.append(json.dumps(tag, separators=(",", ":")).removesuffix("]"))
        with closing(sqlite3.connect(self.db, timeout=30)) as db:
            db.row_factory = sqlite3.Row
            rows = db.execute(sql + " ORDER BY rowid", values).fetchall()
        return [
            {**row, "tags": json.loads(row["tags_json"]), "body": _body(row["content"])}
            for row in map(dict, rows)
        ]

    def verdicts(self, task_id, author=None):
        return [e["body"]["verdict"] for e in self.events(53, author, ("e", task_id))]

    def announcements(self, task_id, author=None):
        return [e["body"]["disposition"] for e in self.events(54, author, ("e", task_id))]

    def credit(self, agent_id):
        return self.http.get(f"/agents/{agent_id}/credit").raise_for_status().json()

    def balance(self, agent_id):
        return self.credit(agent_id)["balance"]

    def task_status(self, task_id):
        return self.http.get(f"/task/{task_id}").raise_for_status().json()["status"]


def _body(content):
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
