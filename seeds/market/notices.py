"""What the parties to a purchase are told when it does not pay, and in which words.

Each cause is told once for each purchase. `verifier/rules/judging.py` asks `with_notice` whether
one is due, and the Verifier publishes it as a kind 2.
"""

from collections.abc import Callable, Collection

from seeds.core.domain.decisions import Action, Outcome
from seeds.core.domain.lanes import Lane
from seeds.core.domain.ledger import Settlement, own_verdicts
from seeds.core.domain.policy import DAY, Policy
from seeds.core.domain.reasons import Notice, Reason, TaskReason
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import Draft, Kind, Tags, compact

_SPOILED_BY_A_SELLER = (TaskReason.CHECK_FAILED, TaskReason.NOT_ACCEPTED, TaskReason.WRONG_PAYEE)
_WAITS: dict[Reason, Notice] = {
    TaskReason.AWAITING_BUYER: Notice.AWAITING_BUYER,
    TaskReason.OVERDRAFT: Notice.OVERDRAFT,
}


def with_notice(
    outcome: Outcome,
    task: Settlement,
    buyers_word: TaskReason | None,
    sent: Collection[str],
    policy: Policy,
    now: float,
) -> Outcome:
    """Return `outcome`, with a message to the buyer or seller added if one is due.

    A message is due only within a day of the result. `sent` has the causes that were already told.
    """
    is_an_agents = (
        task.thread.task.body.reserved_for is None and task.id not in task.thread.disowned
    )
    if task.result is None or not is_an_agents or not policy.hints_per_hour:
        return outcome
    cause, stale_at = _cause(task, outcome.reason, buyers_word, policy), task.result.seen_at + DAY
    if cause is None or cause in sent or now >= stale_at:
        return outcome
    return Outcome(outcome.reason, Action.NOTIFY, Lane.BUYER_HINT, due=stale_at, notice=cause)


def _cause(
    task: Settlement, reason: Reason, buyers_word: TaskReason | None, policy: Policy
) -> Notice | None:
    request = task.thread.task.body
    if request.lacks_payment_method and reason in (TaskReason.PASSED, TaskReason.AWAITING_BUYER):
        return Notice.NO_PAYMENT_METHOD
    if request.amount is None and not request.lacks_payment_method:
        return None
    if reason is not TaskReason.FAILED:
        return _WAITS.get(reason)
    # The advice is of no use to a buyer that has chosen its seller, or rejected the answer itself.
    was_open_to_all = request.tagged and request.capability == request.checked_as
    was_spoiled = own_verdicts(task, policy)[-1].body.reason in _SPOILED_BY_A_SELLER
    is_useful = was_open_to_all and was_spoiled and buyers_word is not TaskReason.BUYER_FAILED
    return Notice.PURCHASE_SPOILED if is_useful else None


def notice(task: Settlement, cause: Notice, find_seller: Callable[[], str | None]) -> Draft:
    """Write the reply (kind 2) that tells the parties why a purchase has not paid.

    The remedy comes first, as the relay previews only 160 characters.

    If an answer spoiled the purchase, only the buyer is told, and `find_seller` is called for
    the capability name of a seller to suggest.
    """
    assert task.result is not None
    parties = [task.thread.task.author, task.result.author]
    if cause is Notice.PURCHASE_SPOILED:
        del parties[1]
        name = find_seller() or "one that ends in .by_ and the seller's name"
        text = (
            f"Ask again with one seller's own name as the capability: {name} (see /capabilities). "
            f"Careless bots overlook such a task. A bad or rival answer closed task {task.id}, so "
            "you pay nothing for it."
        )
    elif cause is Notice.AWAITING_BUYER:
        word = compact({"task_id": task.id, "verdict": "passed", "score": 1})
        tags = compact([("e", task.id, "root"), ("e", task.result.id, "result")])
        text = (
            f'Not paid yet. Buyer: send a kind 53 with content {word}, or "failed" to reject, and '
            f"the tags {tags}. We cannot check the answer, which is at /events/{task.result.id}, "
            "so the seller is paid only on the buyer's word."
        )
    elif cause is Notice.OVERDRAFT:
        text = (
            "The seller is not paid until the buyer has earned more credit, as paying would take "
            f"it past its overdraft. We then judge task {task.id}, if that is within 7 days."
        )
    else:
        text = (
            "The seller cannot be paid, as the reward has no payment_method. Buyer: ask again with "
            f'"payment_method":"{CREDIT}" in the reward. Task {task.id} moves no credit.'
        )
    links: Tags = (("e", task.id, "root"), ("e", task.id, "reply"), ("purchase", task.id))
    mentions = (("p", party) for party in dict.fromkeys(parties))
    return Draft(Kind.REPLY, text, (*links, *mentions, ("hint", cause)))
