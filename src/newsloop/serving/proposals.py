"""Give each article of a list its variant. A reader keeps the one that they were first offered."""

from contextlib import suppress

from newsloop.data.schema import unit_of
from newsloop.errors import UnavailableError
from newsloop.eventlog.decisions import DecisionLog, Proposal
from newsloop.features.state import FeatureState, reader_name
from newsloop.recommender.messages import Context, Decision, Request, Variant
from newsloop.recommender.variants import Chooser


def add_variants(
    state: FeatureState, request: Request, decision: Decision, chooser: Chooser, log: DecisionLog
) -> list[Proposal]:
    """Returns the proposals that are new, for the caller to log."""
    tested = [(item, c) for item in decision.items if (c := state.contest(item["item_id"]))]
    if not tested:
        return []
    unit = unit_of(request.user_id, request.session_id, decision.request_id)
    reader, context = reader_name(request.user_id, request.session_id), request.context or Context()
    earlier = {}
    with suppress(UnavailableError):
        earlier = {
            p.item_id: p.variant_id
            for p in log.proposals([unit], [i["item_id"] for i, _ in tested])
        }
    tokens, proposals = state.context_tokens(reader, context.device, context.region), []
    for item, contest in tested:
        kept = earlier.get(item["item_id"]) or contest.proposed_to(reader or "")
        if kept and kept in [contest.variants[arm] for arm in contest.offered]:
            item["variant"] = Variant(variant_id=kept, propensity=1.0)
        else:
            item["variant"] = chooser.choose(contest, tokens, explore=request.explore)
            proposals.append(Proposal(unit, item["item_id"], **item["variant"]))
    return proposals
