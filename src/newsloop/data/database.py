"""Tables that come from a SQL query on PostgreSQL or SQLite."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from newsloop.config.data import PASSWORD_VARIABLE
from newsloop.data.delimited import BATCH_ROWS, clean_names
from newsloop.data.files import text_frame, tidy
from newsloop.data.rows import numbered
from newsloop.data.sources import locate, stamp
from newsloop.errors import NewsloopError, missing_extra


def split_password(address: str) -> tuple[str, str | None]:
    """The address as it may be saved, and the password that it held."""
    url = _parse(address)
    if url.get_backend_name() == "sqlite":
        return f"sqlite:///{Path(url.database or '').expanduser().absolute()}", None
    password = url.password or next(iter(url.normalized_query.get("password", ())), None)
    query = url.difference_update_query(["password"]).query
    bare = sa.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, query
    )
    return bare.render_as_string(), password


def read_query(address: str | None, query: str, root: Path) -> pl.DataFrame:
    with _connect(_parse(address), root) as connection:
        result = connection.execution_options(stream_results=True).exec_driver_sql(query)
        keys = list(result.keys())
        empty = pl.DataFrame(schema=dict.fromkeys(clean_names(keys), pl.String))
        frames = [
            text_frame(dict(zip(keys, row, strict=True)) for row in batch)
            for batch in result.partitions(BATCH_ROWS)
        ]
    return tidy(numbered(pl.concat([empty, *frames])))


def query_fingerprint(address: str | None, query: str, root: Path) -> str:
    url = _parse(address)
    if url.get_backend_name() == "sqlite":
        file = locate(url.database or "", root)
        journal = file.with_name(f"{file.name}-wal")
        return stamp([file, journal] if journal.exists() and journal.stat().st_size else [file])
    with _connect(url, root) as connection:
        checksum = (
            "SELECT count(*), sum(hashtextextended(newsloop_row::text, 0)) "
            f"FROM ({query.strip().rstrip(';')}\n) AS newsloop_row"
        )
        return str(connection.exec_driver_sql(checksum).one())


def _parse(address: str | None) -> sa.URL:
    try:
        url = sa.make_url(address or "")
        # An unescaped @ in a password would leave the rest of it in the host.
        if url.get_backend_name() in ("sqlite", "postgresql", "postgres") and "@" not in (
            url.host or ""
        ):
            return url
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise NewsloopError(
        "A query needs --database (data.database in params.yaml) with an address such as "
        f"postgresql://USER@HOST/NAME or sqlite:///FILE. Put a password in {PASSWORD_VARIABLE}."
    )


@contextmanager
def _connect(url: sa.URL, root: Path) -> Iterator[sa.Connection]:
    """A connection that cannot write."""
    options: dict[str, bool] = {"no_parameters": True}
    if url.get_backend_name() == "sqlite":
        file = locate(url.database or "", root).absolute().as_uri()
        url = sa.URL.create("sqlite", database=file, query={"mode": "ro", "uri": "true"})
    else:
        url = url.set(drivername="postgresql+psycopg", password=os.environ.get(PASSWORD_VARIABLE))
        url = url.update_query_dict({"connect_timeout": "20", **url.query})
        options["postgresql_readonly"] = True
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, execution_options=options)
        with engine.connect() as connection:
            yield connection
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().split("\n")[0]
        fix = f"Set {PASSWORD_VARIABLE}." if "password" in cause else "Check it and its address."
        raise NewsloopError(f"the query failed: {cause}. {fix}") from None
