import pytest

from newsloop.data.ingestion import ingest
from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace

LOG = "When,Visitor,Slug,Browser\n2024-03-25 14:05:00,u,a,x\n2024-03-26 09:00:00,v,a,y\n"
MAPPED = ("--column", "timestamp=When", "--column", "item_id=Slug")


def log(*lines, header="ts,user,item"):
    return "\n".join([header, *(f"{1711375500 + n},{line}" for n, line in enumerate(lines))])


def test_init_says_what_it_understood_and_saves_the_options(write, init, tmp_path):
    printed = init(write("log.csv", LOG), *MAPPED, "--timezone", "Europe/Oslo", as_json=False)
    for line in (
        "Events: 2 (click 2) Readers: 2 Articles: 1",
        "2024-03-25 13:05 to 2024-03-26 08:00 UTC",
        "events Slug item_id",
        "Not used from the events: 'Browser'",
        "personal lists To get the rest, add: impression events, for",
        "read as Europe/Oslo",
        "&& newsloop run",
    ):
        assert line in " ".join(printed.split())
    workspace = Workspace(tmp_path / "workspace")
    assert workspace.settings.data.columns == {"timestamp": "When", "item_id": "Slug"}
    assert ingest(workspace).events == 2


def test_a_later_file_settles_the_order_of_dates_for_good(write, init, tmp_path):
    write("log/1.csv", "date,item\n01/02/2024,a\n")
    found = init(write("log/2.csv", "date,item\n13/02/2024,a\n").parent)
    assert found["first"].startswith("2024-02-01")
    workspace = Workspace(tmp_path / "workspace")
    assert workspace.settings.data.date_order == "day-first"
    assert ingest(workspace).events == 2


def test_capabilities_follow_the_columns(write, init):
    header = "ts,item,clicked,position,propensity"
    found = init(write("log.csv", log("a,1,1,0.5", header=header)))
    assert {"position effects", "off-policy estimates"} <= set(found["supported"])
    assert {"personal lists", "ranking by reading time"} <= set(found["unsupported"])


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (log("u,a", "u,b"), "one reader"),
        (log("u,a", "v,b"), "2 clicks are few"),
        (log("a,0", header="ts,item,clicked"), "no clicks"),
        (log(*["bot,a"] * 2000, *(f"{n},a" for n in range(20))), "One reader made 99%"),
        (log("null,a"), "'null' counts as one reader"),
        (log("1.23E+17,a"), "a spreadsheet has rounded them"),
        (log("17.0,a"), "ends in .0"),
        (log("a,0", header="ts,item,position"), "the top slot is 1"),
        (log("u,a", "u,b") + "\nsoon,u,c", "1 of 3 events cannot be read"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_odd_logs_get_a_note(write, init, content, note):
    assert note in "\n".join(init(write("log.csv", content))["notes"])


def test_articles_that_match_no_event_get_a_note(write, init):
    events = write("log.csv", log("/a", header="ts,url"))
    found = init(events, "--items", write("cms.csv", "id,url,title\n1,/a,Ferry late\n"))
    assert "--column items.item_id=" in "\n".join(found["notes"])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LOG, [], "--column timestamp="),
        (LOG, ["--column", "item_id"], "equals sign"),
        (LOG, [*MAPPED, "--timezone", "Mars"], "not a time zone"),
        (LOG, [*MAPPED, "--encoding", "klingon"], "not an encoding"),
        (LOG, ["--format", "excel"], "format"),
        (LOG, [*MAPPED, "--items", "absent.csv"], "--items absent.csv does not exist"),
        (LOG, [*MAPPED, "--users", "postgresql://me:secret@db/news"], "with --database"),
        ("ts,item\n", [], "no events"),
        ("ts,item\n45376.5,a\n", [], "serial numbers"),
        ("ts,item\n01/02/2024,a\n", [], "--date-order"),
        (log("a,view", header="ts,item,event"), [], "--event YOURS=KIND"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_the_fix_and_leaves_no_folder(
    write, init, tmp_path, content, options, message
):
    with pytest.raises(NewsloopError, match=message):
        init(write("log.csv", content), *options)
    assert not (tmp_path / "workspace").exists()


def test_a_folder_in_use_is_left_alone(write, init):
    mine = write("workspace/params.yaml", "mine")
    with pytest.raises(NewsloopError, match="not empty"):
        init(write("log.csv", LOG), *MAPPED)
    assert mine.read_text() == "mine"
