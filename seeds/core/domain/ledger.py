"""The relay's ledger, one task at a time.

- The payee is the author of the earliest result, whoever that is.
- Verdicts are per task. Those of the requester, the payee and the treasury do not count.
- At least one `passed` and no `failed` pays. Deadlines and cancels only release the lock.
- Revoked and hidden events do not exist.
"""

from enum import StrEnum

from attrs import frozen

from seeds.core.domain.orders import Orders, Review
from seeds.core.domain.policy import Policy
from seeds.core.domain.records import Hidden, Record, Thread, visible
from seeds.protocol.bodies import Note, Request, ResultBody, Verdict
from seeds.protocol.events import MAX_BACKDATING


class State(StrEnum):
    OPEN = "open"
    PASSED = "passed"
    FAILED = "failed"
    DISPUTED = "disputed"
    CANCELLED = "cancelled"
    HIDDEN = "hidden"


class Origin(StrEnum):
    """Says who asked for a task, and what for."""

    BOOTSTRAP = "bootstrap"
    """An issuer reserved the task for a newcomer."""
    KEEPALIVE = "keepalive"
    """The task is open to anyone. Any task of ours that is no bootstrap or job counts as this."""
    JOB = "job"
    """An issuer offered the task to one agent, with an input from the operator's jobs file."""
    BOUGHT = "bought"
    """An agent pays for the task with its own credit."""

    @property
    def is_funded_by_us(self) -> bool:
        """Say whether one of our keys pays the reward, which then adds to the supply of credit."""
        return self is not Origin.BOUGHT

    @property
    def has_our_question(self) -> bool:
        """Say whether we wrote the task's input ourselves.

        If we did, no friend of the agent that answers can have chosen an input to suit it.
        """
        return self in (Origin.BOOTSTRAP, Origin.KEEPALIVE)

    @property
    def honours_accepts(self) -> bool:
        """Say whether an agent can claim the task by publishing an accept (kind 51).

        Accepts do not count on our own tasks, where a stranger could use one to block the task.
        """
        return self is Origin.BOUGHT


def origin_of(task: Record[Request], policy: Policy) -> Origin:
    if task.author not in policy.issuers:
        return Origin.BOUGHT
    if task.body.job and task.body.amount is not None:
        return Origin.JOB
    return Origin.BOOTSTRAP if task.body.newcomer else Origin.KEEPALIVE


@frozen
class Account:
    balance: int = 0
    verified_tasks: int = 0
    spent: int = 0

    def __add__(self, other: "Account") -> "Account":
        return Account(
            self.balance + other.balance,
            self.verified_tasks + other.verified_tasks,
            self.spent + other.spent,
        )

    def __neg__(self) -> "Account":
        return Account(-self.balance, -self.verified_tasks, -self.spent)


@frozen
class Settlement:
    """Holds a task's events, and what the relay's ledger concludes from them."""

    thread: Thread
    origin: Origin
    state: State
    result: Record[ResultBody] | None
    """Holds the earliest visible result, whose author is the payee."""
    verdicts: list[Record[Verdict]]
    """Lists the verdicts that the ledger counts."""
    is_late: bool = False
    """Says whether the payee's result came after the deadline."""
    passed_at: float | None = None
    """Gives our best estimate of when the task became passed with its present result."""

    @property
    def id(self) -> str:
        return self.thread.task.id

    @property
    def payee(self) -> str | None:
        return self.result.author if self.result else None

    @property
    def own_result(self) -> Record[ResultBody] | None:
        """Return the result of the agent for whom the task is reserved, or None if it has none.

        This is `result`, unless a stranger's result has taken its place or it has been hidden.
        """
        own = (r for r in self.thread.results if r.author == self.thread.task.body.reserved_for)
        return min(own, key=lambda result: bool(result.hidden), default=None)

    @property
    def pays(self) -> bool:
        return self.state is State.PASSED and self.thread.task.body.amount is not None

    @property
    def lock_ends(self) -> int | None:
        """Return the last second for which the reward is locked, or None if that has no end.

        That second is the task's deadline, whatever the task's state. A result keeps the reward
        locked until there is a verdict.
        """
        return None if self.result else self.thread.task.body.deadline

    @property
    def paid_at(self) -> int | None:
        """Return when the task was paid, by the log's own dates, so that every mirror agrees.

        Return None if the task does not pay.
        """
        if not self.pays:
            return None
        return max(self.thread.task.created_at, self.verdicts[0].created_at)

    @property
    def thief(self) -> str | None:
        """Return the agent that answered first on a task that was reserved for someone else.

        Return None if there is no such agent, or if its answer came after the deadline.
        """
        request = self.thread.task.body
        if self.result is None or request.reserved_for in (None, self.result.author):
            return None
        # A result can be dated ahead, so its own date does not show that it came late.
        dates = [self.result.created_at, int(self.result.seen_at)]
        dates += [verdict.created_at for verdict in self.verdicts]
        had_lapsed = request.deadline is not None and min(dates) > request.deadline
        return None if had_lapsed else self.result.author

    def lapses_at(self, policy: Policy) -> int:
        """Return the first second at which a task of ours has expired, if it has no answer."""
        request = self.thread.task
        deadline = request.body.deadline
        if deadline is None:
            deadline = request.created_at + policy.deadline
        return deadline + policy.grace + 1


def settle(thread: Thread, policy: Policy, known: tuple[str, float] | None = None) -> Settlement:
    """Work out whom the ledger pays for a task.

    `known` holds the id of the result with which the task last passed, and the time at which it
    passed. That time is kept if the task still passes with the same result.
    """
    task = thread.task
    origin = Origin.BOUGHT if task.id in thread.disowned else origin_of(task, policy)
    result = next((result for result in thread.results if not result.hidden), None)
    interested = (task.author, policy.treasury, result.author if result else None)
    verdicts = [v for v in thread.verdicts if not v.hidden and v.author not in interested]
    said = {verdict.body.verdict for verdict in verdicts}
    is_late = result is not None and _is_late(task, result, policy.grace)
    if task.hidden:
        state = State.HIDDEN
    elif "failed" in said:
        state = State.DISPUTED if "passed" in said else State.FAILED
    elif "passed" in said and result:
        since = (
            known[1] if known and known[0] == result.id else _passed_at(thread, result, verdicts)
        )
        return Settlement(thread, origin, State.PASSED, result, verdicts, is_late, since)
    elif not visible(thread.accepts) and cancellation(thread):
        state = State.CANCELLED
    else:
        state = State.OPEN
    return Settlement(thread, origin, state, result, verdicts, is_late)


def _is_late(task: Record[Request], result: Record[ResultBody], grace: int) -> bool:
    """Say whether the result is dated after the deadline, or arrived after deadline and grace.

    If the result came while we were not following the log, `seen_at` is only its earliest possible
    arrival, so the result's own date decides.
    """
    deadline = task.body.deadline
    if deadline is None:
        return False
    return result.created_at > deadline or result.seen_at >= deadline + grace + 1


def _passed_at(thread: Thread, result: Record[ResultBody], passes: list[Record[Verdict]]) -> float:
    """Return the time at which the task became passed.

    That is when the last event that it needed arrived, or when an earlier result or a `failed`
    verdict was last hidden, whichever is later.
    """
    obstacles: list[Record[object]] = [*thread.results[: thread.results.index(result)]]
    obstacles += [v for v in thread.verdicts if v.hidden and v.body.verdict == "failed"]
    return max(
        thread.task.seen_at,
        result.seen_at,
        min(verdict.seen_at for verdict in passes),
        *(record.marked_at for record in obstacles),
    )


def cancellation(thread: Thread) -> Record[Note] | None:
    return next((c for c in visible(thread.cancels) if c.author == thread.task.author), None)


def fee(amount: int) -> int:
    return amount // 10


def postings(requester: str, payee: str, amount: int, treasury: str) -> list[tuple[str, Account]]:
    """Return what one paid task adds to each account. The balances sum to zero.

    The requester pays `amount`, of which the treasury takes the fee. The payee also gains a
    verified task, unless it paid itself or the amount is 0.
    """
    earns_standing = requester != payee and amount > 0
    return [
        (requester, Account(balance=-amount, spent=amount)),
        (payee, Account(balance=amount - fee(amount), verified_tasks=int(earns_standing))),
        (treasury, Account(balance=fee(amount))),
    ]


def own_verdicts(task: Settlement, policy: Policy) -> list[Record[Verdict]]:
    verifiers, thread = policy.verifiers, task.thread
    return [v for v in thread.verdicts if v.author in verifiers and v.id not in thread.disowned]


def is_checkable(task: Settlement, policy: Policy) -> bool:
    """Say whether we run a check on the task's result.

    We do if we have a check for its capability, unless it is a stranger's reserved task. Such a
    task is another issuer's bootstrap or job. Our strict check would void what that issuer has paid
    for.
    """
    request = task.thread.task.body
    is_another_issuers = task.origin is Origin.BOUGHT and request.reserved_for is not None
    return policy.checks(request.capability) and not is_another_issuers


def reviews_of(task: Settlement, orders: Orders) -> dict[str, Review]:
    """Return the operator's reviews of the results for a job's task, by result id.

    Only results from the agent that was offered the job are included. An acceptance ends when its
    result is revoked, so that it never passes to another text.

    Under release 0.3.0 a rejection never undid a payment. So a rejection from that release, which
    has no reason, is left out if the task pays.
    """
    found = {}
    for result in task.thread.results:
        word = orders.reviews.get(result.id)
        if word and result.author == task.thread.task.body.reserved_for:
            is_withdrawn = word.is_accepted and result.hidden is Hidden.REVOKED
            if not is_withdrawn and not (task.pays and word == (False, None)):
                found[result.id] = word
    return found


def history_from(task: Settlement) -> float:
    """Return when a task becomes too old for us to judge again.

    That is a week (`MAX_BACKDATING`) after its latest event, flag, revocation or payment. A
    payment's age counts from when we saw it arrive. Otherwise an agent that is wrongly paid could
    date its events a week back, and we would never void the payment.
    """
    dates = (max(record.created_at, record.marked_at) for record in task.thread.records())
    return max(task.passed_at or 0, *dates) + MAX_BACKDATING + 1


def is_history(task: Settlement, now: float) -> bool:
    return now >= history_from(task)
