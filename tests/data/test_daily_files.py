"""Folders that grow, exports that overlap, and the order of the result."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsloop.data import ordering
from newsloop.data.erasure import reader_digest, remember_erased
from newsloop.data.ingestion import event_parts, ingest
from newsloop.data.rows import with_all
from newsloop.data.schema import EVENT_KINDS, EVENTS, Tables
from newsloop.data.sources import source_fingerprint
from tests.data.readers import quick, rows

START = 1711375500


def export(*events, header="ts,user,item"):
    return "\n".join([header, *(f"{START + second},{rest}" for second, rest in events)])


def ingested(workspace, column):
    parts = event_parts(workspace.ingested)
    return [value for _, path in parts for value in pl.read_parquet(path)[column]]


def test_only_new_and_changed_files_are_read_again(write, workspace_for):
    folder = write("log/1.csv", export((0, "u,a"))).parent
    workspace = workspace_for(folder)
    assert ingest(workspace).reused == 0
    fingerprint = source_fingerprint(workspace.settings.data, workspace.root)
    write("log/2.csv", export((1, "u,b")))
    assert source_fingerprint(workspace.settings.data, workspace.root) != fingerprint
    assert ingest(workspace).reused == 1
    write("log/1.csv", export((0, "u,changed")))
    assert ingest(workspace).reused == 1
    assert ingested(workspace, "item_id") == ["changed", "b"]
    (folder / "1.csv").unlink()
    assert ingest(workspace).events == 1
    assert ingest(workspace_for(folder, timezone="Asia/Tokyo")).reused == 0


def test_stray_and_empty_files_are_named_and_hidden_ones_skipped(write, load):
    write("log/notes.pdf", b"%PDF")
    write("log/.1.csv.swp", b"\xff")
    write("log/_SUCCESS", b"")
    write("log/2.csv", b"")
    write("log/3.csv", export())
    counts, workspace = load(write("log/1.csv", export((0, "u,a"))).parent)
    assert counts["valid_events"] == 1
    (workspace.root.parent / "log/2.csv").write_text("\n")
    assert ingest(workspace).notes == [
        "notes.pdf is not a table and was left out.",
        "2.csv is empty.",
    ]


def test_an_erased_reader_does_not_return_from_the_cache(write, workspace_for):
    workspace = workspace_for(write("log.csv", export((0, "gone,a"), (1, "kept,a"))))
    ingest(workspace)
    remember_erased(workspace, [reader_digest("gone")])
    ingest(workspace)
    assert ingested(workspace, "user_id") == ["kept"]


def test_overlapping_exports_count_once_whatever_their_file_type(write, load):
    write("log/1.csv", export((1, "u,b"), (0, "u,a")))
    later = pl.DataFrame(
        {"item_id": ["b", "c"], "userId": "u", "timestamp": [START + 1, START + 2]}
    )
    counts, workspace = load(write("log/2.parquet", later).parent)
    assert (counts["events"], counts["duplicates"], counts["valid_events"]) == (4, 1, 3)
    assert Tables.of(workspace).events["item_id"].to_list() == ["a", "b", "c"]


def test_overlapping_wide_exports_count_once(write, load):
    header = "ts,user,URL1,isClick1"
    write("log/1.csv", export((0, "u,a,0"), (1, "u,b,1"), header=header))
    counts, _ = load(write("log/2.csv", export((1, "u,b,1"), header=header)).parent)
    assert (counts["duplicates"], counts["valid_events"]) == (2, 3)


def test_equal_anonymous_rows_are_different_people_only_within_a_file(write, load):
    write("log/1.csv", export((0, ",a"), (0, ",a")))
    counts, _ = load(write("log/2.csv", export((0, ",a"), (0, ",a"), (0, ",a"))).parent)
    assert counts["valid_events"] == 3


def test_a_resent_event_id_counts_once_even_at_a_later_time(write, load):
    header = "ts,event_id,item"
    write("log/1.csv", export((0, "e1,a"), (0, "e2,a"), (3, "e3,"), header=header))
    folder = write("log/2.csv", export((9, "e1,a"), (9, "e3,b"), header=header)).parent
    _, workspace = load(folder, sections={"validation": {"max_bad_share": 0.5}})
    events = Tables.of(workspace).events
    assert rows(events, "event_id item_id") == [("e1", "a"), ("e2", "a"), ("e3", "b")]
    assert events["timestamp"][0].timestamp() == START


@pytest.fixture
def tiny_windows(monkeypatch):
    monkeypatch.setattr(ordering, "WINDOW_ROWS", 4)
    monkeypatch.setattr(ordering, "_SAMPLE_STEP", 1)
    monkeypatch.setattr(ordering, "_BLOCK_ROWS", 3)


events = st.tuples(st.integers(0, 8), st.sampled_from(EVENT_KINDS[:3]), st.sampled_from("uv"))


@quick
@given(
    st.lists(st.lists(events, min_size=1, max_size=8), min_size=1, max_size=4),
    st.sets(st.integers(0, 20)),
)
def test_any_files_merge_into_their_distinct_events_in_order(
    tiny_windows, write, tmp_path, files, bad
):
    schema = {name: EVENTS[name] for name in ("timestamp", "event", "user_id")}
    parts, offset = [], 0
    everything = [event for file in files for event in file]
    bad = [index for index in sorted(bad) if index < len(everything)]
    for number, file in enumerate(files):
        frame = pl.DataFrame(file, schema, orient="row")
        parts.append(
            ordering.Part.of(write(f"{number}.parquet", frame), offset, with_all(frame, EVENTS))
        )
        offset += len(file)
    ordering.write_in_order(parts, pl.Series(bad, dtype=pl.UInt32), tmp_path / "out.parquet")
    merged = pl.read_parquet(tmp_path / "out.parquet").cast({"timestamp": pl.Int64})
    found = rows(merged, "timestamp event user_id")
    assert sorted(found) == sorted({event for n, event in enumerate(everything) if n not in bad})
    assert found == sorted(found, key=lambda event: (event[0], EVENT_KINDS.index(event[1])))
