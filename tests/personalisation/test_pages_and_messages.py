import json

import pytest

from newsloop.api import Newsloop
from newsloop.evaluation.message_effects import publish_effects
from newsloop.simulator.sites import HttpSite
from newsloop.simulator.visitors import next_days
from newsloop.simulator.world import TICKS_A_DAY
from tests.support import configure, run_stage, run_stages


def test_a_page_has_personal_rows_with_no_article_twice_and_obeys_the_rules(client):
    def page(reader, **fields):
        rows = client.post("/v1/page", json={"user_id": reader, "k": 5, **fields}).json()["rows"]
        return {row["title"]: [item["item_id"] for item in row["items"]] for row in rows}

    everything = page("reader-1", rows=20)
    assert {"Trending", "More on food"} < set(everything)
    assert any(title.startswith("Because you read ") for title in everything)
    assert len({tuple(page(f"reader-{n}")) for n in range(10)}) > 5

    pinned = everything["Trending"][0]
    client.post("/v1/rules", json={"action": "pin", "item_id": pinned, "position": 2})
    client.post("/v1/rules", json={"action": "block", "topic": "crime"})
    blocked = client.service.state.catalogue.labelled("topic", "crime")
    for reader in (None, *(f"reader-{n}" for n in range(20))):
        rows = page(reader)
        items = [item for row in rows.values() for item in row]
        assert (len(rows), rows["Top picks"][1]) == (5, pinned)
        assert len(set(items) - blocked) == len(items)


def test_no_article_is_sent_twice_and_an_erased_reader_gets_nothing(trained):
    with Newsloop(trained.root) as site:
        decisions = [
            d for _ in range(20) for d in site.messages("reader-1", ["mail", "push"])["decisions"]
        ]
        sent = [decision["item_id"] for decision in decisions if decision["send"]]
        assert len(set(sent)) == len(sent) > 25
        site.erase("reader-1")
        assert site.messages("reader-1", ["mail"])["decisions"] == [
            {"channel": "mail", "send": False}
        ]


@pytest.mark.slow
def test_naive_regression_gets_the_sign_wrong_and_the_instrument_does_not(blank, connect):
    """Push helps and mail does nothing. Both go mostly to readers who are drifting away."""
    simulator = {
        "readers": 1500,
        "days": 2,
        "articles_per_day": 20,
        "page_size": 3,
        "click_logit": 0,
    }
    simulator |= {"activity_spread": 1.3, "message_effects": {"push": 0.5, "mail": 0}}
    workspace = configure(
        blank.root, simulator=simulator, messages={"flip_share": 0.15}, gate={"metric": "clicks"}
    )
    run_stages(workspace, last="validate")
    run_stage("warm", workspace)
    site = HttpSite(connect(workspace))
    list(next_days(workspace, 4).run(site, 3 * TICKS_A_DAY + 6))
    run_stages(workspace, last="validate")
    run_stage("messages", workspace)
    effects = json.loads((workspace.reports / "messages/effects.json").read_text())["effects"]
    mail, push = effects["sent_mail"], effects["sent_push"]
    assert max(mail["naive"], push["naive"]) < 0 < push["estimate"] + 2 * push["std_error"]
    assert mail["naive"] < mail["low"] < 0 < mail["high"]
    assert push["naive"] < push["low"]

    (workspace.reports / "messages/effects.json").write_text(
        json.dumps(
            {
                "segments": {},
                "effects": {"sent_push": push | {"estimate": 1, "recommendation": "more"}},
            }
        )
    )
    publish_effects(workspace)
    sent = [
        site.channels({"user_id": f"reader-{n}", "channels": ["mail", "push"]}) for n in range(200)
    ]
    shares = [sum(channel in each for each in sent) / 200 for channel in ("mail", "push")]
    assert shares == pytest.approx([0.15, 0.85], abs=0.1)
