"""Keeping the ledger and every case up to date.

A key names an agent or a task, never an event. Reconciling it reads the present state, posts it to
the ledger, decides, and files the outcome. That happens inside the transaction that stored the
event, and costs the same however much strangers have piled on the key.
"""

from collections.abc import Iterable, Iterator, Sequence

from attrs import define, field

from seeds.capabilities.builtin import BUILT_IN
from seeds.economy import admission, hints, onboarding
from seeds.economy.assessing import assess
from seeds.economy.facts import Place
from seeds.economy.judging import is_issuers
from seeds.economy.ledger import Settlement, fee
from seeds.economy.onboarding import AgentFacts
from seeds.economy.outcomes import Action, Outcome, Stage
from seeds.economy.policy import DAY, Policy
from seeds.economy.reasons import AgentReason, Hold, TaskReason
from seeds.economy.snapshot import Snapshot
from seeds.queries.facts import Facts, declared_at
from seeds.services import holds
from seeds.services.news import GivenUp, News, Paid, Reversed, SignedUp, Stolen
from seeds.store.agents import Listing
from seeds.store.cases import Case, Key, Topic, Turn
from seeds.store.contents import Contents
from seeds.store.ledger import Entry
from seeds.store.mirror import Mirror
from seeds.store.wanted import Need

_LARGEST_NEED = 2**62
_GIVEN_UP = (AgentReason.OUT_OF_ATTEMPTS, AgentReason.OUT_OF_TASKS)


@define
class Pass:
    """One call's inputs, and what it has found."""

    snapshot: Snapshot
    now: float
    live: bool
    news: list[News] = field(factory=list)
    has_chores: bool = False
    """Whether there is something new to fetch or to check."""


class Reconciler:
    def __init__(self, mirror: Mirror, contents: Contents, waits: holds.Holds) -> None:
        self._mirror = mirror
        self._cases = mirror.cases
        self._facts = Facts(mirror)
        self._contents = contents
        self._holds = waits

    def resolve(self, keys: Iterable[Key], policy: Policy) -> list[Key]:
        """A bootstrap goes with its newcomer. A task that we lack will come with its own key."""
        resolved: dict[Key, None] = {}
        for key in dict.fromkeys(keys):
            if not key.is_task:
                resolved[key] = None
            elif entry := self._mirror.ledger.entry(key.id):
                newcomer = entry.newcomer(policy.issuers)
                resolved[Key(newcomer) if newcomer else key] = None
        return list(resolved)

    def reconcile(self, keys: Iterable[Key], snapshot: Snapshot, now: float, live: bool) -> Pass:
        this, ledger, policy = Pass(snapshot, now, live), self._mirror.ledger, snapshot.policy
        for key in self.resolve(keys, policy):
            if key.is_task:
                entries = list(filter(None, [ledger.entry(key.id)]))
            else:
                entries = ledger.bootstraps(key.id, policy.issuers)
            tasks = [self._facts.settle(entry, policy) for entry in entries]
            place = None if key.is_task else self._file_agent(key.id, tasks, this)
            for task, entry in zip(tasks, entries, strict=True):
                self._post(task, entry, () if key.is_task else entries, place, this)
            for task in tasks:
                self._file_task(task, () if key.is_task else tasks, place, this)
        return this

    # The ledger

    def _post(
        self,
        task: Settlement,
        entry: Entry,
        siblings: Sequence[Entry],
        place: Place | None,
        this: Pass,
    ) -> None:
        policy, old = this.snapshot.policy, entry.posted
        for agent in self._mirror.ledger.post(task, entry, policy.treasury):
            self._wake_a_debt_of(agent)
        payee, request = task.payee if task.pays else None, task.thread.task
        is_ours = is_issuers(task, policy) or any(
            verdict.author in policy.verifiers for verdict in task.thread.verdicts
        )
        if payee != old.payee and is_ours:
            amount = (request.body.amount or 0) - fee(request.body.amount or 0)
            if old.payee:
                this.news.append(Reversed(old.payee, task.id, amount))
            if payee:
                was_paid = any(sibling.posted.payee == payee for sibling in siblings)
                is_first = place and payee == entry.reserved_for and not was_paid
                waited = this.now - place.signed_up_at if place and is_first else None
                this.news.append(Paid(payee, task.id, amount, waited))
        if siblings and task.thief and task.thief != old.thief and task.result:
            if this.live:  # its result may have come before the task did
                self._cases.defer([Key(task.thief)])
            if this.now - task.result.seen_at < DAY:
                this.news.append(Stolen(entry.reserved_for or "", task.id, task.thief))

    def _wake_a_debt_of(self, requester: str) -> None:
        """Only the smallest. Once that has moved on, it wakes the next."""
        if self._cases.count(Topic.TASK, TaskReason.OVERDRAFT):
            key = self._cases.least_needy(requester, TaskReason.OVERDRAFT)
            self._cases.defer([key] if key else [])

    # Tasks

    def _file_task(
        self, task: Settlement, siblings: Sequence[Settlement], place: Place | None, this: Pass
    ) -> None:
        request, asked = task.thread.task, (task, siblings, place, this.snapshot, this.now)
        outcome = self._facts.decide_task(*asked)[1]
        if outcome.reason is Hold.CHECKING:
            outcome = self._check(task, place, this) or self._facts.decide_task(*asked)[1]
        if task.thread.lacks:
            self._mirror.wanted.add(task.thread.lacks, Need.FOR_A_TASK, task.id)
            this.has_chores = True
        outcome = self._holds.on(task.id, outcome.reason, this.now) or outcome

        order = admission.verdict_order(task, outcome.lane, place, this.snapshot.policy)
        case = _case(outcome, *order)
        if condition := self._condition(task, outcome):
            case = case._replace(waits_on=condition[0], need=condition[1])
        self._cases.replace(Topic.TASK, task.id, self._cases.get(Topic.TASK, task.id), case)
        is_undecided = outcome.reason in (TaskReason.OVERDRAFT, Hold.CHECKING, Hold.FETCHING)
        if not (siblings or is_undecided or outcome.action is Action.PASS):
            self._wake_a_debt_of(request.author)

    def _condition(self, task: Settlement, outcome: Outcome) -> tuple[str, float] | None:
        """On whom the task waits, and how much that one needs."""
        request = task.thread.task
        if outcome.reason is TaskReason.OVERDRAFT:
            return request.author, 0 if task.pays else min(request.body.amount or 0, _LARGEST_NEED)
        if outcome.reason is TaskReason.IGNORED and not outcome.action:
            return request.author, 0
        trust = request.body.min_trust
        needs_trust = outcome.reason in (TaskReason.LOW_TRUST, Hold.FETCHING)
        if needs_trust and trust is not None and task.payee:
            self._mirror.marks.want_trust_of(task.payee)
            return task.payee, trust if outcome.reason is TaskReason.LOW_TRUST else 0
        return None

    def _check(self, task: Settlement, place: Place | None, this: Pass) -> Outcome | None:
        """Checks the earliest result at once if it can. If not, says what the task waits for."""
        assert task.result is not None
        capability, policy = task.thread.task.body.capability, this.snapshot.policy
        asked, answered = self._contents.get(task.id), self._contents.get(task.result.id)
        if capability in BUILT_IN and asked is not None and answered is not None:
            self._mirror.checks.save(task.result.id, assess(task, asked, answered, policy))
            return None
        if held := self._holds.on(holds.of_check(task.id), Hold.CHECKING, this.now):
            return held
        rank = 0 if place and not place.in_crowd else 1 if is_issuers(task, policy) else 2
        self._mirror.checks.request(task.id, capability, rank)
        this.has_chores = True
        return Outcome(Hold.CHECKING)

    # Agents

    def _file_agent(self, agent_id: str, tasks: Sequence[Settlement], this: Pass) -> Place | None:
        snapshot, now = this.snapshot, this.now
        old = self._mirror.agents.get(agent_id)
        facts = self._facts.of_agent(agent_id, tasks, snapshot.policy)
        facts = self._facts.with_place(facts, self._place(facts, old, this))
        facts, decided = self._facts.decide_agent(facts, snapshot, now)
        outcome = decided
        if decided.reason is Hold.CHECKING:
            unchecked = onboarding.results_to_check(facts, snapshot.policy, now)
            waits = [self._check(task, facts.place, this) for task in unchecked]
            facts, decided = self._facts.decide_agent(facts, snapshot, now)
            outcome = next(filter(None, waits), decided)
        self._file_hint(facts, decided, this)

        listing = _listing(facts, decided, old, snapshot)
        if old or listing.first_seen is not None or listing.active_at is not None:
            self._mirror.agents.replace(agent_id, old, listing)
        if listing.first_seen is None:
            return None
        outcome = self._holds.on(agent_id, outcome.reason, now) or outcome
        place, old_case = facts.place, self._cases.get(Topic.AGENT, agent_id)
        case = _case(outcome, admission.merit(place, snapshot.policy), place.rank if place else 0)
        if outcome.action and outcome.waiting_since is None:
            case = case._replace(waiting_since=(old_case and old_case.waiting_since) or now)
        self._cases.replace(Topic.AGENT, agent_id, old_case, case)

        is_waiting = not facts.payment and decided.reason is not AgentReason.TOO_OLD
        if not this.live and listing.is_rival and is_waiting and not (old and old.is_rival):
            self._cases.defer([Key(agent_id)], Turn.AFTER_THE_REST)
        this.news += _news_of(agent_id, old, listing, old_case, outcome)
        return place

    def _place(self, facts: AgentFacts, old: Listing | None, this: Pass) -> Place | None:
        agent, policy, agents = facts.agent, this.snapshot.policy, self._mirror.agents
        if kept := self._facts.kept_place(agent, old):
            return kept
        since = None if policy.is_ours(agent.id) else onboarding.signed_up_at(agent, policy)
        if since is None:
            return None
        if old and old.place:  # it had grown too old, and has come back
            since = declared_at(agent) or since
        # A sweep finds the newest first. Ranked by date, each would be the first of its crowd.
        is_new = this.live and this.now - since < admission.CROWD_SPAN
        return Place(since, agents.next_rank(this.now) if is_new else agents.rank_of(since), bits=0)

    def _file_hint(self, facts: AgentFacts, outcome: Outcome, this: Pass) -> None:
        agent, now = facts.agent.id, this.now
        owed = hints.owed(facts, outcome, this.snapshot, now)
        if not owed and not any(self._cases.count(Topic.HINT, reason) for reason in _HINT_CASES):
            return
        old, case = self._cases.get(Topic.HINT, agent), None
        if owed:
            message, rank = owed[0], old.rank if old else now
            held = self._holds.on(holds.of_hint(agent), message.cause, now)
            if held or not hints.is_due(message, now):
                case = Case(_WAITING, rank=rank, due=held.due if held else message.due)
            else:
                case = Case(_OWED, message.lane, rank=rank)
        self._cases.replace(Topic.HINT, agent, old, case)


_HINT_CASES = _OWED, _WAITING = "owed", "waiting"


def _case(outcome: Outcome, merit: int, rank: float) -> Case:
    if outcome.lane is None:
        return Case(outcome.reason.value, due=outcome.due)
    return Case(outcome.reason.value, outcome.lane, merit, rank, outcome.waiting_since, outcome.due)


def _listing(
    facts: AgentFacts, outcome: Outcome, old: Listing | None, snapshot: Snapshot
) -> Listing:
    agent, place = facts.agent, facts.place
    seen = [record.seen_at for record in (*agent.profiles, *agent.declarations)]
    seen += [task.thread.task.seen_at for task in facts.bootstraps]
    seen += [old.first_seen] if old and old.first_seen is not None else []
    name = agent.profile.body.name if agent.profile else ""
    return Listing(
        name=name.encode(errors="backslashreplace").decode(),  # SQLite takes no lone surrogate
        first_seen=min(seen, default=None),
        declared_at=declared_at(agent),
        active_at=onboarding.last_active(facts),
        stage=onboarding.stage(facts, outcome) if seen else None,
        signed_up_at=place.signed_up_at if place else None,
        rank=place.rank if place else None,
        bits=place.bits if place else 0,
        in_crowd=bool(place and place.in_crowd),
        is_rival=place is not None and not onboarding.is_ignored(agent.id, snapshot),
    )


def _news_of(
    agent: str, old: Listing | None, new: Listing, old_case: Case | None, outcome: Outcome
) -> Iterator[News]:
    if new.stage == Stage.ELIGIBLE and (old is None or old.signed_up_at != new.signed_up_at):
        yield SignedUp(agent, new.name, new.in_crowd)
    if outcome.reason in _GIVEN_UP and old_case and old_case.reason != outcome.reason:
        yield GivenUp(agent, outcome.reason)
