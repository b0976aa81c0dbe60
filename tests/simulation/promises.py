"""The promises, and the check of each event of ours as it reaches the log."""

import math
from enum import Enum

from tests.simulation.cast import DAY, HOUR
from tests.simulation.fake_relay import tag_values
from tests.simulation.oracle import (
    Thread,
    amount,
    body,
    deadline,
    is_by,
    job_of,
    offered_to,
    reserved_for,
)


class Promise(Enum):
    NEWCOMERS_ARE_PAID = "1. A newcomer who follows the guide is paid"
    ONE_BOOTSTRAP_PAYS = "2. At most one bootstrap pays per newcomer, and it pays that newcomer"
    ONLY_GOOD_WORK_PASSES = (
        "3. We pass a task only on our check of the payee's result, or on its buyer's word"
    )
    WITHIN_BUDGET = "4. Issuance never exceeds the budget"
    NOTHING_TWICE = "5. Nothing is published twice"
    TRUE_ANNOUNCEMENTS = "6. A kind 54 says only what the ledger did"
    NAMED_REASONS = "7. Whatever is not being served has a named reason"
    PAYMENTS_STAND = "8. Our own pass stands, unless the log shows a cause to take it back"
    PROGRESS = "Among careless agents alone, an honest newcomer that keeps answering is paid"
    JOBS_PAY_ONCE = "At most one offer of a job pays, and it pays the agent that it names"
    JOBS_ARE_OFFERED = "A listed job goes to one agent at a time, which has no other job"
    RIGHT_ANSWERS_PASS = "A job's own agent's timely, right answer fails only by another's doing"
    ANSWERS_STAY = "If others undo a job's payment, only its author is offered the job again"
    LAST_WORD = "The operator's rejection voids any payment, and a buyer's voids a plausible one"
    JOBS_GET_DONE = "All jobs get done while one honest agent keeps answering"
    RETIRED_KEYS = "A retired key's new tasks and orders count for nothing, however they are dated"
    ORDERS = "An operator's order holds"
    OVERDRAFT = "Purchases pass only within the overdraft of an agent that no issuer has paid"
    HINTS = "A slip gets its hint, within the hourly cap"
    KEEPALIVE = "Keep-alive tasks come after 1 to 3 quiet hours, one at a time"
    CONVERGENCE = "After healing, the services agree with the relay and have nothing left to do"


class Broken(AssertionError):
    def __init__(self, promise, detail, about):
        super().__init__(f"{promise.value}: {detail} ({about[:8]})")
        self.promise, self.about = promise, about


def require(condition, promise, detail, about):
    if not condition:
        raise Broken(promise, detail, about)


def check_event(world, event):
    keys = world.issuers if event.agent_id in world.issuers else world.verifiers
    earlier = [e for e in world.oracle.published(keys, event.kind) if e.id != event.id]
    _CHECKS[event.kind](world, event, earlier)


def _loosest(world, name):
    return max(getattr(settings.requester, name) for settings in world.terms.in_force())


def _identity(world, event, earlier):
    last = [e.content for e in earlier if e.agent_id == event.agent_id][-1:]
    require(last != [event.content], Promise.NOTHING_TWICE, f"kind {event.kind} again", event.id)


def _vote(world, event, earlier):
    (target,) = tag_values(event, "p")
    again = any(target in tag_values(vote, "p") for vote in earlier)
    require(not again, Promise.NOTHING_TWICE, "a second trust vote", target)


def _hint(world, event, earlier):
    (agent, *others), (cause,) = tag_values(event, "p"), tag_values(event, "hint")
    again = any(hint.tags[2:] == event.tags[2:] for hint in earlier)
    require(not again, Promise.NOTHING_TWICE, f"a second {cause} hint", agent)
    slip = world.relay.log.get(tag_values(event, "e")[0])
    require(slip, Promise.HINTS, "it replies to an event that the relay has lost", agent)
    if tag_values(event, "purchase"):
        is_buyer = slip.agent_id == agent and agent not in world.issuers
        sellers = {result.agent_id for result in world.oracle.thread_of(slip).events}
        require(
            is_buyer and sellers >= {*others}, Promise.HINTS, f"{cause} went to someone else", agent
        )
        return
    if cause == "passed_over":
        is_unpaid = any(
            view.payee != agent for view in world.oracle.views(world.oracle.thread_of(slip))
        )
        require(offered_to(slip) == agent and is_unpaid, Promise.HINTS, f"{cause} is untrue", agent)
        return
    if tag_values(event, "notice"):
        _notice(world, agent, cause)
        return
    hints = [hint for hint in earlier if not tag_values(hint, "notice")]
    cap = world.settings.requester.hints_per_hour
    require(_within(hints, event, HOUR) < cap, Promise.HINTS, "over the cap", agent)
    thread = world.oracle.thread_of(slip)
    if cause == "not_your_task":
        deserved = offered_to(thread.task) not in (None, agent)
    elif cause in ("paused", "in_line"):
        is_unpaid = any(
            v.payee != agent for t in world.oracle.tasks_of(agent) for v in world.oracle.views(t)
        )
        deserved = (is_unpaid or not world.oracle.tasks_of(agent)) and (
            cause == "in_line" or world.terms.paused[0] < math.inf
        )
    elif cause == "wrong_task_id" and slip.id not in world.slips:
        deserved = thread is None  # its task was lost in a restore
    else:
        # An honest agent's profile can be held up, or lost in a restore.
        deserved = world.slips.get(slip.id) == cause or (
            cause == "no_profile" and _lacked_profile(world, slip)
        )
    require(deserved and slip.agent_id == agent, Promise.HINTS, f"{cause} is untrue", agent)


def _notice(world, agent, cause):
    threads = world.oracle.tasks_of(agent)
    events = [event for thread in threads for event in thread.events]
    strangers = {event.agent_id for event in events} - {agent} - world.issuers
    true = {
        "task_stolen": any(e.kind == 52 and e.agent_id != agent for e in events),
        "task_spoiled": bool(strangers)
        or any(t.first_result and world.terms.is_late(t) for t in threads),
        "payment_reversed": any(e.kind == 53 and body(e)["verdict"] == "passed" for e in events),
        "out_of_attempts": len(threads) >= world.settings.requester.max_attempts,
        "out_of_tasks": len(threads) >= world.settings.requester.max_tasks,
    }
    require(true[cause], Promise.HINTS, f"{cause} is untrue", agent)


def _lacked_profile(world, declaration):
    oracle = world.oracle
    return all(
        profile.id in oracle.unheard
        or oracle.arrived[profile.id] > oracle.arrived[declaration.id] + 3
        for profile in oracle.published([declaration.agent_id], 0)
    )


def _task(world, event, earlier):
    oracle, limits, newcomer = world.oracle, world.settings.requester, reserved_for(event)
    starts, ends = world.terms.paused
    require(not starts < world.relay.now() < ends, Promise.ORDERS, "a task in a pause", event.id)
    if limits.max_supply is not None:
        threads = (oracle.threads[task.id] for task in [*earlier, event])
        promised = sum(
            min(_owed(view, event.created_at) for view in oracle.views(thread))
            for thread in threads
        )
        require(promised <= limits.max_supply, Promise.WITHIN_BUDGET, "max_supply", event.id)
    if job_of(event):
        _offer(world, event, earlier)
        return
    if newcomer is None:
        require(not _within(earlier, event, HOUR), Promise.KEEPALIVE, "too soon", event.id)
        for task in earlier:
            views = oracle.views(oracle.threads[task.id])
            is_open = not offered_to(task) and all(
                _is_open(view, event) and not view.hidden for view in views
            )
            require(not is_open, Promise.KEEPALIVE, "the last is still open", task.id)
        return

    reserved = list(filter(reserved_for, earlier))
    for window, limit in ((HOUR, _loosest(world, "tasks_per_hour")), (DAY, limits.tasks_per_day)):
        within = _within(reserved, event, window) < limit
        require(within, Promise.WITHIN_BUDGET, f"over {limit} in {window} s", newcomer)
    before = oracle.tasks_of(newcomer)[:-1]
    require(len(before) < limits.max_tasks, Promise.WITHIN_BUDGET, "max_tasks", newcomer)
    # One that overlooks a quiet task has a full one beside it.
    if before and ("replaces" in body(event) or "replaces" not in body(before[-1].task)):
        views = oracle.views(before[-1])
        waits = all(_is_open(view, event) and _is_untouched(world, view) for view in views)
        require(not waits, Promise.NOTHING_TWICE, "its last task is still open", newcomer)
    for thread in before:
        paid = all(view.payee == newcomer for view in oracle.views(thread))
        require(not paid, Promise.ONE_BOOTSTRAP_PAYS, "a task for one who is paid", newcomer)


def _offer(world, event, earlier):
    oracle, job, agent = world.oracle, job_of(event), offered_to(event)
    for thread in oracle.rivals(event):
        is_done = all(view.payee == offered_to(view.task) for view in oracle.views(thread))
        require(not is_done, Promise.JOBS_PAY_ONCE, f"{job} is offered when it is done", agent)
    is_listed = world.terms.job_listed_until[job] > world.relay.now() - 1
    require(is_listed, Promise.JOBS_ARE_OFFERED, f"{job} has been removed", agent)
    issued = [oracle.threads[task.id] for task in [*earlier, event]]
    paid = {
        world.terms.passed_at(t) < math.inf and t.first_result.agent_id
        for t in issued
        if t.first_result
    }
    paid |= {agent for thread in issued for agent in world.terms.passed_agents(thread)}
    held = [t for t in issued if job_of(t.task) and len(t.events) == 1 and _is_open(t, event)]
    held = [t for t in held if offered_to(t.task) not in {*paid, *world.terms.ignored}]
    require(
        agent in paid or len(held) <= 3, Promise.JOBS_ARE_OFFERED, "unpaid keys hold many", agent
    )
    authors = {offered_to(t.task) for t in oracle.rivals(event) if _was_delivered(world, t)}
    require(not authors or agent in authors, Promise.ANSWERS_STAY, f"{job} went to another", agent)
    ignored_at = max(world.terms.ignored.get(agent, math.inf), world.healed_at)
    require(ignored_at > world.relay.now() - world.patience, Promise.ORDERS, "ignored", agent)
    for task in filter(job_of, earlier):
        if offered_to(task) in world.terms.ignored:
            continue
        if job_of(task) == job or offered_to(task) == agent:
            views = oracle.views(oracle.threads[task.id])
            waits = all(len(view.events) == 1 and _is_open(view, event) for view in views)
            require(not waits, Promise.JOBS_ARE_OFFERED, "another offer is open", task.id)


def _was_delivered(world, thread):
    """We passed its agent's answer, and neither the agent nor the operator has taken it away."""
    agent, terms = offered_to(thread.task), world.terms
    own = [t for t in world.oracle.offers_of(job_of(thread.task)) if offered_to(t.task) == agent]
    answers = [result for each in own for result in each.by([agent], 52)]
    return (
        agent in terms.passed_agents(thread)
        and agent not in terms.ignored
        and "failed" not in terms.review_of(thread)
        and not thread.by([agent], 9)
        and all(
            terms.qualities[answer.id] not in ("empty", "echo", "unrelated") for answer in answers
        )
    )


def _is_left_alone(world, thread):
    """Only we and the job's own agent have touched it, and that agent answered once, in time."""
    task, agent = thread.task, offered_to(thread.task)
    events = [e for t in (thread, *world.oracle.rivals(task)) for e in t.events]
    parties = {agent, *world.issuers, *world.verifiers}
    results = thread.by([agent], 52)
    return (
        all(is_by(event, parties) and event.kind != 9 for event in events)
        and len(results) == len([e for e in events if e.kind == 52]) == 1
        and world.oracle.arrived[results[0].id] <= deadline(task)
        and agent not in world.terms.ignored
    )


def _revocation(world, event, earlier):
    thread = world.oracle.thread_of(event)
    again = any(revocation.tags == event.tags for revocation in earlier)
    require(not again, Promise.NOTHING_TWICE, "a second revocation", thread.task.id)
    require(
        hidden_failures(thread), Promise.PAYMENTS_STAND, "revoked with no cause", thread.task.id
    )


def hidden_failures(thread):
    verdicts = (event for event in thread.events if event.kind == 53 and event.id in thread.hidden)
    return [verdict for verdict in verdicts if body(verdict)["verdict"] == "failed"]


def _owed(thread, now):
    credit = thread.credit_for(thread.task.agent_id, now)
    return credit["locked"] - credit["balance"]


def _is_open(thread, next_task):
    return thread.credit_for(thread.task.agent_id, next_task.created_at)["locked"] > 0


def _is_untouched(world, thread):
    parties = {*world.issuers, reserved_for(thread.task)}
    return all(event.agent_id in parties for event in thread.events)


def _verdict(world, event, _earlier):
    oracle, verdict = world.oracle, body(event)["verdict"]
    thread = oracle.thread_of(event)
    task = thread.task
    require(task.id not in oracle.disowned, Promise.RETIRED_KEYS, "we judged its task", task.id)
    said = {body(earlier)["verdict"] for earlier in thread.by(world.verifiers, 53)[:-1]}
    require(not said & {verdict, "failed"}, Promise.NOTHING_TWICE, f"{verdict} again", task.id)
    if verdict == "failed":
        if job_of(task) and is_by(task, world.issuers) and _is_left_alone(world, thread):
            is_right = world.terms.is_good_work(thread, under=all)
            require(not is_right, Promise.RIGHT_ANSWERS_PASS, body(event)["reason"], task.id)
        views = oracle.views(Thread([e for e in thread.events if e.id != event.id]))
        has_cause = any(_may_be_failed(world, view, body(event)["reason"]) for view in views)
        require(has_cause, Promise.PAYMENTS_STAND, f"voided as {body(event)['reason']}", task.id)
        return
    good = [view for view in oracle.views(thread) if world.terms.is_good_work(view)]
    require(good, Promise.ONLY_GOOD_WORK_PASSES, "we passed bad or late work", task.id)
    ignored_at = max(world.terms.ignored.get(view.first_result.agent_id, math.inf) for view in good)
    is_unheard = max(ignored_at, world.healed_at) > world.relay.now() - world.patience
    was_paid = world.terms.passed_at(thread) < ignored_at + 1 if thread.first_result else False
    require(is_unheard or was_paid, Promise.ORDERS, "we passed an ignored key's result", task.id)
    if task.agent_id not in world.issuers:
        # No issuer pays a simulated buyer, so none has the larger overdraft.
        debts = [oracle.threads[other.id] for other in oracle.published([task.agent_id], 50)]
        debt = sum(amount(t.task) for t in debts if all(v.pays for v in oracle.views(t)))
        debt -= sum(
            amount(t.task)
            for t in oracle.threads.values()
            if t.first_result
            and task.agent_id in {e.agent_id for e in t.query([52])}
            and t.query([53])
        )
        overdraft = max(settings.verifier.overdraft for settings in world.terms.in_force())
        within = not amount(task) or debt <= overdraft
        require(within, Promise.OVERDRAFT, f"a debt of {debt}", task.id)
    elif job_of(task):
        entitled = any(view.first_result.agent_id == offered_to(task) for view in good)
        require(entitled, Promise.JOBS_PAY_ONCE, "we passed a stranger's result", task.id)
        for rival in oracle.rivals(task):
            is_done = all(_pays_on_our_pass(world, view) for view in oracle.views(rival))
            require(not is_done, Promise.JOBS_PAY_ONCE, "we passed a second answer", task.id)
    elif newcomer := reserved_for(task):
        entitled = any(view.first_result.agent_id == newcomer for view in good)
        require(entitled, Promise.ONE_BOOTSTRAP_PAYS, "we passed a stranger's result", task.id)


def _pays_on_our_pass(world, thread):
    verdicts = {body(verdict)["verdict"] for verdict in thread.by(world.verifiers, 53)}
    return verdicts == {"passed"} and thread.payee == offered_to(thread.task)


def passed_as_plausible(world, thread):
    return any(
        body(verdict).get("reason") == "plausible" for verdict in thread.by(world.verifiers, 53)
    )


def _may_be_failed(world, thread, reason):
    """For a task that pays, the log must show the cause that the verdict names."""
    if not thread.pays:
        return True
    terms, task = world.terms, thread.task
    named = is_by(task, world.issuers) and offered_to(task)
    rivals = [view for rival in world.oracle.rivals(task) for view in world.oracle.views(rival)]
    causes = {
        "wrong_payee": (named and thread.payee != named)
        or terms.passed_agents(thread) - {thread.payee},
        "already_paid": named and any(view.payee == offered_to(view.task) for view in rivals),
        "hidden": any(e.id in thread.hidden for e in thread.by(world.verifiers, 53)),
        "buyer_failed": "failed" in terms.review_of(thread)
        or (passed_as_plausible(world, thread) and terms.buyer_has_said(thread, "failed")),
    }
    if thread.payee not in terms.passed_agents(thread):
        causes |= {
            "check_failed": not terms.is_good_work(thread, under=all),
            "late": terms.is_late(thread),
            "buyer_failed": terms.buyer_has_said(thread, "failed")
            and (named or terms.may_be_unsure(thread) or terms.is_for_the_model(thread)),
            "unsure": terms.may_be_unsure(thread) and is_by(task, world.issuers),
            "cancelled": thread.query([55]),
            "ignored": thread.payee in terms.ignored,
        }
    return causes.get(reason)


def _announcement(world, event, _earlier):
    thread, said = world.oracle.thread_of(event), body(event)
    task, disposition = thread.task, said["disposition"]
    last = [body(earlier)["disposition"] for earlier in thread.by(world.verifiers, 54)][-2:-1]
    require(last != [disposition], Promise.NOTHING_TWICE, f"{disposition} again", task.id)
    true = any(view.pays == (disposition == "release") for view in world.oracle.views(thread))
    require(true, Promise.TRUE_ANNOUNCEMENTS, f"{disposition} is untrue", task.id)
    verdicts = [verdict.id for verdict in thread.by(world.verifiers, 53)]
    exact = said["amount"] == amount(task) and said["tx_hash"] in verdicts
    require(exact, Promise.TRUE_ANNOUNCEMENTS, "the wrong amount or verdict", task.id)


def _within(events, latest, seconds):
    """The most of them that share a window with `latest`. A resend can land after a later event."""
    dates = [event.created_at for event in events]
    ends = (end for end in {*dates, latest.created_at} if 0 <= end - latest.created_at < seconds)
    return max(sum(0 <= end - date < seconds for date in dates) for end in ends)


_CHECKS = {
    0: _identity,
    4: _identity,
    2: _hint,
    6: _vote,
    9: _revocation,
    50: _task,
    53: _verdict,
    54: _announcement,
    5050: lambda *_: None,  # an order is the same however often it is sent
}
