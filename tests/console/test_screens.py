import re

import pytest

from newsloop.console.app import with_console
from newsloop.errors import NewsloopError
from newsloop.rollout.runs import RunRecord, StageRecord
from tests.support import ADMIN_KEY, SITE_KEY, configure, run_stages

SCREENS = ("", "runs", "data", "releases", "releases/confirm", "experiments", "reader", "editorial")


def test_an_empty_workspace_has_helpful_screens_behind_the_admin_key(connect, blank):
    client = connect(blank, with_console)
    for screen in SCREENS:
        assert 'empty"' in client.get(f"/console/{screen}").raise_for_status().text
        site = {"Authorization": f"Bearer {SITE_KEY}"}
        assert client.get(f"/console/{screen}", headers=site).status_code == 401


def test_another_site_cannot_act_for_a_signed_in_editor(connect, blank):
    client, block = connect(blank, with_console), {"action": "block", "item_id": "=cmd()"}
    client.headers = {}
    assert client.post("/console/sign-in", data={"key": SITE_KEY}).status_code == 401
    signed_in = client.post("/console/sign-in", data={"key": ADMIN_KEY})
    assert "SameSite=strict" in signed_in.history[0].headers["set-cookie"]
    token = re.search(r'name="token" value="(\w+)"', signed_in.text)[1]
    assert client.post("/console/editorial", data=block).status_code == 403
    assert client.post("/console/editorial", data=block | {"token": "guess"}).status_code == 403
    assert client.post("/v1/rules", json=block).status_code == 401
    assert client.service.journal.head() == 0
    assert client.post("/console/editorial", data=block | {"token": token}).status_code == 200
    assert ",'=cmd()," in client.get("/console/editorial/audit.csv").text


def test_looking_at_a_reader_logs_nothing(connect, trained):
    client = connect(trained, with_console)
    client.post(
        "/console/editorial",
        data={"action": "pin", "kind": "topic", "target": "food", "until": "2999-01-01T10:00"},
    )
    assert ">pin<" in client.get("/console/reader", params={"user_id": "reader-1"}).text
    assert (client.service.journal.head(), list(client.service.decisions.where())) == (1, [])


def test_a_failed_run_and_its_bad_rows_are_shown(connect, blank, tmp_path):
    (tmp_path / "log.csv").write_text("item_id,timestamp,dwell_seconds\na,2024-01-01,=1+1\n")
    workspace = configure(blank.root, data={"events": str(tmp_path / "log.csv")})
    record = RunRecord(
        id="x", trigger="drift", stages=[StageRecord(name="ingest", ran=False, seconds=1)]
    )
    with pytest.raises(NewsloopError), record.kept(workspace):
        run_stages(workspace, last="validate")
    client = connect(workspace, with_console)
    assert "needs attention" in client.get("/console/").text
    assert re.search("dwell_seconds.*cached", client.get("/console/runs").text, re.DOTALL)
    assert "log.csv, row 2: =1+1" in client.get("/console/data").text
    assert "'=1+1" in client.get("/console/data/set-aside-events.csv").text
