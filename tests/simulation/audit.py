"""What must hold once the services have had time to catch up.

It runs whenever no fault is under way, on every agent and task that has been still for a while.
"""

import math

from anp2_relay.storage import Storage

from seeds.core.domain.policy import Service
from seeds.core.store.work_items import ItemType
from tests.simulation.careless import Thoughtful
from tests.simulation.cast import DAY, HOUR, Honest
from tests.simulation.fake_relay import tag_values
from tests.simulation.jobs import Specialist, Worker
from tests.simulation.oracle import amount, body, deadline, is_by, job_of, offered_to, reserved_for
from tests.simulation.promises import Promise, hidden_failures, passed_as_plausible, require

_IN_LINE = {"first_task", "retry", "spoiled"}
_SLACK = 120  # for a timer to fire and its event to land


def audit(world):
    bugs = [line for line in world.logs if "a decision failed" in line["event"]]
    require(not bugs, Promise.CONVERGENCE, f"a decision raised: {bugs[:1]}", "")
    _audit_orders(world)
    oracle, still_since = world.oracle, world.relay.now() - world.patience
    for agent, events in list(oracle.by_author.items()):
        tasks = oracle.tasks_of(agent)
        joined = [oracle.arrived[event.id] for event in events if event.kind in (0, 4)]
        if joined and max(*joined, oracle.last_change(tasks)) < still_since:
            _audit_agent(world, agent, tasks)
    for thread in oracle.threads.values():
        is_still = oracle.last_change([thread, *oracle.rivals(thread.task)]) < still_since
        if is_still and thread.task.id not in oracle.disowned:
            _audit_task(world, thread)
    for job in oracle.offers:
        if oracle.last_change(offers := oracle.offers_of(job)) < still_since:
            paying = [t for t in offers if t.pays and not _is_beyond_repair(world, t)]
            is_right = len(paying) <= 1 and all(t.payee == offered_to(t.task) for t in paying)
            require(is_right, Promise.JOBS_PAY_ONCE, f"{len(paying)} pay for {job}", "")
    _audit_hints(world, still_since)
    _audit_issuance(world, still_since)


def audit_progress(world):
    for agent in world.agents.values():
        # A restore may have lost its sign-up.
        is_signed_up = all(world.oracle.published([agent.id], kind) for kind in (0, 4))
        if type(agent) in (Honest, Thoughtful) and is_signed_up:
            tasks = world.oracle.tasks_of(agent.id)
            is_paid = any(thread.payee == agent.id for thread in tasks)
            require(is_paid, Promise.PROGRESS, f"unpaid after {len(tasks)} tasks", agent.id)
            world.seen["paid beside residents"] += len(tasks) > 1


def audit_jobs_done(world):
    for job in world.terms.jobs:
        offers = world.oracle.offers_of(job)
        is_done = any(thread.payee == offered_to(thread.task) for thread in offers)
        is_done = is_done or any(_is_lost_to_its_worker(world, thread) for thread in offers)
        require(is_done, Promise.JOBS_GET_DONE, f"{job} is undone after {len(offers)} offers", "")
        world.seen["job done after a setback"] += len(offers) > 1


def _is_lost_to_its_worker(world, thread):
    """The operator rejected a steady worker's answer, or the job is owed to an unsteady one."""
    agent = offered_to(thread.task)
    if type(world.agents.get(agent)) is Worker:
        return "failed" in world.terms.review_of(thread)
    strangers = {event.agent_id for event in thread.events} - world.issuers - world.verifiers
    return bool(thread.by([agent], 52)) and strangers != {agent}


def audit_convergence(world):
    """For the very end, when every other agent has stopped."""
    agents = [*world.oracle.by_author, Storage.ANP2_TREASURY_AGENT_ID]
    balances = {agent: world.oracle.balance(agent) for agent in agents}
    for host in world.hosts:
        status = host.node.status()
        require(status.ready, Promise.CONVERGENCE, status.problems, "")
        mirrored = status.relay.mirror_events == len(world.relay.log)
        require(mirrored, Promise.CONVERGENCE, "the mirror is not the log", "")
        for name, service in status.services.items():
            require(
                not (host.leads and service.outbox),
                Promise.CONVERGENCE,
                "the outbox is not empty",
                name,
            )
        for agent, balance in balances.items():
            ours = host.node.reader.mirror.ledger.account(agent).balance
            require(ours == balance, Promise.CONVERGENCE, f"{ours}, not {balance}", agent)
    for key in map(world.id_of, Service):
        introduced = world.oracle.published([key], 0) and world.oracle.published([key], 4)
        require(introduced, Promise.CONVERGENCE, "no profile or declaration", key)


def _audit_orders(world):
    for host in world.hosts if world.leaks else ():
        orders = host.node.reader.config.orders
        are_ours = not orders.paused and orders.ignored.keys() <= world.terms.ignored.keys()
        require(are_ours, Promise.RETIRED_KEYS, "its order is in force", "")


def _reason(world, service, subject):
    leaders = [host.node for host in world.hosts if service in host.services and host.leads]
    require(len(leaders) == 1, Promise.CONVERGENCE, f"{len(leaders)} lead", service)
    topic = ItemType.AGENT if service is Service.REQUESTER else ItemType.TASK
    case = leaders[0].reader.mirror.items.get(topic, subject)
    require(case, Promise.NAMED_REASONS, "it has no case", subject)
    return case.reason


def _audit_agent(world, agent, tasks):
    paying = [t.payee for t in tasks if t.pays and not _is_beyond_repair(world, t)]
    require(paying in ([], [agent]), Promise.ONE_BOOTSTRAP_PAYS, f"{len(paying)} pay", agent)
    excuses = (
        {"paid"}
        if any(thread.payee == agent for thread in tasks)
        else _excuses(world, agent, tasks)
    )
    require(excuses, Promise.NEWCOMERS_ARE_PAID, "it is unpaid and has no open task", agent)
    reason = _reason(world, Service.REQUESTER, agent)
    require(reason in excuses, Promise.NAMED_REASONS, f"{reason}, not one of {excuses}", agent)

    parties = {agent, *world.issuers, *world.verifiers}
    left_alone = all(is_by(e, parties) and e.kind != 9 for t in tasks for e in t.events)
    for thread in tasks if left_alone and agent not in world.terms.ignored else ():
        results = thread.by([agent], 52)
        in_time = len(results) == 1 and world.oracle.arrived[results[0].id] <= deadline(thread.task)
        if in_time and world.terms.is_good_work(thread, math.inf, under=all):
            earned = sum(task.credit_for(agent)["balance"] for task in tasks)
            require(earned == 9, Promise.NEWCOMERS_ARE_PAID, f"good work earned {earned}", agent)


def _is_beyond_repair(world, thread):
    """Flags hid our failure, and we do not hold the key that could revoke the task."""
    is_revocable = thread.task.agent_id == world.id_of(Service.REQUESTER)
    return bool(hidden_failures(thread)) and not is_revocable


def _excuses(world, agent, tasks):
    """The reasons that would be true of an unpaid agent."""
    oracle, limits, now = world.oracle, world.settings.requester, world.relay.now()
    if agent not in world.agents:
        return {"ours", "other_capability", "near_miss", "no_declaration"}
    if agent in world.terms.ignored:
        return {"ignored"}
    declarations = oracle.published([agent], 4)
    if not declarations:
        return {"no_declaration"}
    if world.slips.get(declarations[-1].id) == "near_miss":
        return {"near_miss"}
    if isinstance(world.agents[agent], Specialist):
        return {"other_capability"}
    if not oracle.published([agent], 0):
        return {"no_profile"}
    excuses = set()
    if any(not task.first_result and _is_locked(task, now - limits.grace) for task in tasks):
        excuses.add("awaiting_result")
    if len(tasks) > 1 and now < oracle.last_change(tasks) + 5 * 3 ** (len(tasks) - 2) + _SLACK:
        excuses.add("cooling_off")
    if len(tasks) >= limits.max_tasks:
        excuses.add("out_of_tasks")
    if sum(_may_be_its_fault(world, agent, thread) for thread in tasks) >= limits.max_attempts:
        excuses.add("out_of_attempts")
    dates = [task.created_at for task in oracle.published(world.issuers, 50) if reserved_for(task)]
    for window, limit in ((HOUR, limits.tasks_per_hour), (DAY, limits.tasks_per_day)):
        # Past the common share, the rest of a window is released bit by bit.
        is_common = tasks or len(oracle.by_author) > 21
        share = 1 - limits.reserve if is_common else 1
        if sum(date > now - window - _SLACK for date in dates) >= limit * share:
            excuses |= _IN_LINE
    if _supply_is_spent(world):
        excuses |= {*_IN_LINE, "awaiting_verdict"}
    return excuses


def _is_locked(thread, when):
    return thread.credit_for(thread.task.agent_id, when - _SLACK)["locked"] > 0


def _may_be_its_fault(world, agent, thread):
    result, answers = thread.first_result, [event for event in thread.events if event.kind == 52]
    first = min(answers, key=lambda answer: world.oracle.arrived[answer.id], default=None)
    if first and first.agent_id == agent and world.terms.qualities[first.id] != "right":
        return True  # A wrong answer stays wrong, whatever strangers then do to its task.
    if thread.task.id in thread.hidden:
        return False
    if result and result.agent_id != agent:
        return world.terms.is_late(thread)
    return not world.terms.is_good_work(thread, math.inf, under=all)


def _supply_is_spent(world):
    limits, oracle = world.settings.requester, world.oracle
    if limits.max_supply is None:
        return False
    threads = [oracle.threads[task.id] for task in oracle.published(world.issuers, 50)]
    lapsed_by = world.relay.now() - limits.grace
    # A task that has only just closed counts too: the services may not have heard yet.
    fresh_since = world.relay.now() - world.patience
    held = sum(
        amount(t.task)
        for t in threads
        if t.pays or _is_locked(t, lapsed_by) or oracle.last_change([t]) > fresh_since
    )
    return held + limits.reward > limits.max_supply


def _audit_task(world, thread):
    task, oracle = thread.task, world.oracle
    reason = _reason(world, Service.VERIFIER, task.id)
    verdicts = thread.by(world.verifiers, 53)
    if (
        thread.pays
        and (verdicts or task.agent_id in world.issuers)
        and not _is_beyond_repair(world, thread)
    ):
        passed = world.terms.passed_agents(thread)
        require(passed <= {thread.payee}, Promise.ONLY_GOOD_WORK_PASSES, "a copy is paid", task.id)
        good = (
            passed
            or world.terms.is_good_work(thread, math.inf)
            or world.terms.may_be_inherited(thread)
        )
        require(good, Promise.ONLY_GOOD_WORK_PASSES, "bad or late work stays paid", task.id)

    if thread.pays and not _is_beyond_repair(world, thread):
        reviewed_at = world.terms.reviewed_at.get((job_of(task), offered_to(task)), math.inf)
        is_rejected = (
            "failed" in world.terms.review_of(thread)
            and reviewed_at < world.relay.now() - world.patience
        )
        is_rejected |= (
            passed_as_plausible(world, thread)
            and world.terms.buyer_has_said(thread, "failed")
            and not job_of(task)
        )
        require(not is_rejected, Promise.LAST_WORD, "a rejected answer is paid", task.id)

    if verdicts:
        true = {"paid"} if thread.pays else {"failed", "disputed"}
        true |= set() if amount(task) else {"passed"}
    elif task.id in thread.hidden:
        true = {"hidden"}
    elif not thread.first_result:
        true = {"awaiting_result", "expired"}
    elif task.agent_id in world.issuers:
        true = {"paid"} if thread.pays else {"max_supply"} if _supply_is_spent(world) else set()
        if job_of(task) and world.terms.may_be_unsure(thread) and not thread.pays:
            reviewed_at = world.terms.reviewed_at.get((job_of(task), offered_to(task)), math.inf)
            true |= (
                {"awaiting_buyer"} if reviewed_at > world.relay.now() - world.patience else set()
            )
    else:
        true = {"paid", "passed", "disputed"} if thread.query([53]) else set()
        if world.terms.may_be_unsure(thread):
            true |= _unchecked_reasons(world, thread)
        debt = -oracle.balance(task.agent_id) + (0 if thread.pays else amount(task))
        others = (oracle.threads[other.id] for other in oracle.published([task.agent_id], 50))
        in_flux = oracle.last_change(others) > world.relay.now() - world.patience
        true |= {"overdraft"} if debt > world.settings.verifier.overdraft or in_flux else set()
    failures = [v for v in thread.query([53]) if body(v)["verdict"] == "failed"]
    if failures and all(oracle.arrived[v.id] <= world.terms.first_appeared_by for v in failures):
        true.add("disputed")
    require(reason in true, Promise.NAMED_REASONS, f"{reason}, not one of {true}", task.id)

    # A verdict is announced for a day, and the services can be down for hours of it.
    if verdicts and amount(task):
        announcements = sorted(thread.by(world.verifiers, 54), key=lambda e: (e.created_at, e.id))
        said = [body(event)["disposition"] for event in announcements[-1:]]
        expected = ["release" if thread.pays else "refund"]
        too_old = max(oracle.last_change([thread]), world.healed_at) > verdicts[-1].created_at + DAY
        require(said == expected or too_old, Promise.TRUE_ANNOUNCEMENTS, f"{said} stands", task.id)


def _unchecked_reasons(world, thread):
    """A purchase that no check is sure of waits only while its buyer has not clearly spoken."""
    task, result, terms = thread.task, thread.first_result, world.terms
    if terms.is_late(thread) or thread.query([55]) or offered_to(task):
        return {"no_check", "awaiting_buyer"}
    words = [word for word in thread.by([task.agent_id], 53) if terms.meant[word.id] == result.id]
    if any(result.id in tag_values(word, "e") for word in words):
        return set()
    hints = world.oracle.published(world.verifiers, 2)
    is_told = any(task.id in tag_values(hint, "purchase") for hint in hints)
    was_away = world.healed_at > world.oracle.arrived[task.id]
    is_owed_a_notice = amount(task) and not was_away
    return {"awaiting_buyer"} if is_told or not is_owed_a_notice else set()


def _audit_hints(world, still_since):
    oracle = world.oracle
    hints = oracle.published(world.issuers, 2)
    given = {(*tag_values(hint, "p"), *tag_values(hint, "hint")) for hint in hints}
    capped = len(hints) >= world.settings.requester.hints_per_hour
    for event_id, cause in world.slips.items():
        slip = world.relay.log.get(event_id)
        if slip and not capped and world.healed_at < oracle.arrived[event_id] < still_since:
            spoiled = any(len(thread.events) > 1 for thread in oracle.tasks_of(slip.agent_id))
            hinted = (slip.agent_id, cause) in given or slip.agent_id in world.terms.ignored
            require(hinted or spoiled, Promise.HINTS, f"no {cause} hint", slip.agent_id)


def _audit_issuance(world, still_since):
    oracle, limits = world.oracle, world.settings.requester
    threads = [oracle.threads[task.id] for task in oracle.published(world.issuers, 50)]
    if oracle.last_change(threads) >= still_since:
        return
    if limits.max_supply is not None:
        supply = sum(amount(t.task) for t in threads if t.pays and not _slipped_past(world, t))
        require(supply <= limits.max_supply, Promise.WITHIN_BUDGET, f"{supply} is paid", "")
    if limits.keepalive and not _supply_is_spent(world):
        recent = threads and threads[-1].task.created_at > still_since - 3 * HOUR
        require(recent, Promise.KEEPALIVE, "the log has been quiet for too long", "")


def _slipped_past(world, thread):
    """A stranger passed it, and the services may not know that its answer was backdated."""
    strangers = any(verdict.agent_id not in world.verifiers for verdict in thread.query([53]))
    unwatched = world.healed_at > deadline(thread.task)
    return _is_beyond_repair(world, thread) or (
        strangers and (unwatched or thread.first_result.id in world.oracle.unheard)
    )
