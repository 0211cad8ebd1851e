import sqlite3
from contextlib import closing

import pytest

from newsloop.config.data import PASSWORD_VARIABLE, DataSettings
from newsloop.data.database import split_password
from newsloop.data.sources import source_fingerprint
from newsloop.errors import NewsloopError
from tests.data.readers import read, rows, utc
from tests.servers import PASSWORD, postgresql

QUERY = "SELECT * FROM clicks WHERE url LIKE '/%'"
COLUMNS = "timestamp user_id item_id dwell_seconds"
EXPECTED = [
    (utc(2024, 3, 25, 14, 5), "9223372036854775807", "/a", 1.5),
    (utc(2024, 3, 25, 14, 6), None, "/東京", None),
]
SETUP = """
DROP TABLE IF EXISTS clicks;
CREATE TABLE clicks (ts timestamptz, "userId" bigint, url text, dwell numeric);
INSERT INTO clicks VALUES ('2024-03-25 15:05:00+01:00', 9223372036854775807, '/a', 1.5),
    ('2024-03-25 14:06:00+00:00', NULL, '/東京', NULL), ('2024-03-25', 1, 'elsewhere', 1);
"""


@pytest.fixture(scope="module")
def postgres():
    with postgresql() as server:
        yield server.address


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path, monkeypatch):
    """An address, and a function that runs statements there."""
    if request.param == "sqlite":
        address = f"sqlite:///{tmp_path}/site log.db"

        def execute(statements):
            with closing(sqlite3.connect(tmp_path / "site log.db")) as connection:
                connection.executescript(statements)
    else:
        address = request.getfixturevalue("postgres")
        monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)

        def execute(statements):
            import psycopg

            with psycopg.connect(address, password=PASSWORD) as connection:
                connection.execute(statements)

    execute(SETUP)
    return address, execute


def test_a_query_gives_typed_events(database):
    assert rows(read(f"{QUERY};", database=database[0]), COLUMNS) == EXPECTED


def test_the_fingerprint_follows_the_rows(database, tmp_path):
    address, execute = database
    settings = DataSettings(events=QUERY, database=address)
    before = source_fingerprint(settings, tmp_path)
    assert source_fingerprint(settings, tmp_path) == before
    execute("UPDATE clicks SET dwell = 2")
    assert source_fingerprint(settings, tmp_path) != before


def test_a_query_cannot_write(database):
    with pytest.raises(NewsloopError, match="the query failed"):
        read("WITH old AS (SELECT 1) DELETE FROM clicks RETURNING *", database=database[0])
    assert len(read(QUERY, database=database[0])) == 2


def test_a_wrong_query_is_explained(database):
    with pytest.raises(NewsloopError, match=r"the events query: the query failed.*nowhere"):
        read("SELECT * FROM nowhere", database=database[0])


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_the_password_is_used_but_never_saved_or_shown(database, init, tmp_path, monkeypatch):
    address, _ = database
    monkeypatch.setenv(PASSWORD_VARIABLE, "mistaken")
    with pytest.raises(NewsloopError, match=PASSWORD_VARIABLE) as refusal:
        init(QUERY, "--database", address)
    assert "mistaken" not in str(refusal.value)
    printed = init(QUERY, "--database", address.replace("@", f":{PASSWORD}@"), as_json=False)
    saved = "".join(f.read_text() for f in (tmp_path / "workspace").rglob("*") if f.is_file())
    assert address in saved
    assert PASSWORD_VARIABLE in printed
    assert PASSWORD not in saved + printed


@pytest.mark.parametrize(
    "address", ["postgresql://me:p%40ss@db/news", "postgresql://me@db/news?password=p@ss"]
)
def test_a_password_is_split_off_and_refused_in_the_settings(address, workspace_for):
    assert split_password(address) == ("postgresql://me@db/news", "p@ss")
    with pytest.raises(NewsloopError, match=PASSWORD_VARIABLE) as refusal:
        _ = workspace_for(QUERY, database=address).settings
    assert "db/news" not in str(refusal.value)


def test_a_query_needs_a_database():
    with pytest.raises(NewsloopError, match="needs --database"):
        read(QUERY)
