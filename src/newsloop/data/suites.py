"""Judge rows with a Great Expectations suite.

Great Expectations gives every verdict, but it needs pandas and is slow on millions of rows. So
for the usual kinds of expectation Polars first picks out the rows that could fail.
"""

import gc
import json
import operator
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from newsloop.data.rows import flag
from newsloop.errors import NewsloopError

MAX_CLOCK_SKEW = timedelta(minutes=5)
_COMPARISONS = {"==": operator.eq, "!=": operator.ne}
_SCREENED_OPTIONS = {"column", "row_condition", "min_value", "max_value", "value_set"}
_SCREENED_OPTIONS |= {"strict_min", "strict_max"}


@dataclass(frozen=True)
class Verdict:
    rows: pl.DataFrame  # as given, with a reason on those that failed
    result: Any  # Great Expectations' own, for Data Docs
    stoppers: list[str]  # failed expectations that are about the table, not about a row


class Suite:
    def __init__(self, path: Path, schema: pl.Schema) -> None:
        self.path = path
        self._schema = schema
        latest = (datetime.now(UTC) + MAX_CLOCK_SKEW).isoformat(timespec="seconds")
        try:
            document = json.loads(
                path.read_text(encoding="utf-8-sig"),
                object_hook=lambda node: latest if node == {"$PARAMETER": "latest_time"} else node,
            )
            self._entries: list[dict[str, Any]] = document["expectations"]
            screens = [self._screen(entry["type"], entry["kwargs"]) for entry in self._entries]
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._broken(f"{type(error).__name__}: {error}") from None
        self.could_fail = pl.any_horizontal(pl.lit(False), *screens).fill_null(False)

    def _broken(self, cause: str) -> NewsloopError:
        return NewsloopError(
            f"expectations/{self.path.name} cannot be used ({cause}). "
            "Correct it, or restore it with git."
        )

    def _screen(self, kind: str, options: Mapping[str, Any]) -> pl.Expr:
        """True for at least the rows that fail this expectation."""
        everything = pl.lit(True)
        if options.keys() - _SCREENED_OPTIONS or options.get("column") not in self._schema:
            return everything
        column, dtype = pl.col(options["column"]), self._schema[options["column"]]
        is_text = dtype in (pl.String, pl.Enum)
        if kind == "expect_column_values_to_not_be_null":
            suspect = column.is_null()
        elif kind == "expect_column_values_to_be_in_set" and is_text:
            allowed = [value for value in options["value_set"] if isinstance(value, str)]
            suspect = ~column.cast(pl.String).is_in(allowed)
        elif kind == "expect_column_value_lengths_to_be_between" and dtype == pl.String:
            suspect = _outside(column.str.len_chars(), options, float)
        elif kind == "expect_column_values_to_be_between" and dtype.is_numeric():
            suspect = _outside(column, options, float)
        elif kind == "expect_column_values_to_be_between" and dtype == pl.Datetime:
            suspect = _outside(column, options, _moment)
        else:
            return everything
        condition = options.get("row_condition")
        if isinstance(condition, dict) and condition.get("operator") in _COMPARISONS:
            name, value = condition["column"]["name"], condition["parameter"]
            if self._schema.get(name) in (pl.String, pl.Enum) and isinstance(value, str):
                applies: pl.Expr = _COMPARISONS[condition["operator"]](
                    pl.col(name).cast(pl.String), value
                )
                return suspect & applies.fill_null(True)
        return suspect

    def judge(self, rows: pl.DataFrame) -> Verdict:
        result = self._validate(rows.select(self._schema.names()))
        outcomes = {each.expectation_config.meta["number"]: each for each in result.results}
        stoppers = []
        for number, entry in enumerate(self._entries):
            outcome = outcomes[number]
            column = entry["kwargs"].get("column", "")
            reason = entry.get("description") or f"fails {entry['type']}"
            if cause := _exception_message(outcome.exception_info):
                raise self._broken(f"{entry['type']} on {column or 'the table'}: {cause}")
            failed = outcome.result.pop("unexpected_index_list", None)
            outcome.result.pop("unexpected_list", None)
            if outcome.success or entry.get("severity", "critical") != "critical":
                continue
            if failed:
                bad = pl.zeros(len(rows), pl.Boolean, eager=True).scatter(failed, True)
                printable = column in rows and not rows[column].dtype.is_nested()
                rows = flag(rows, bad, column, reason, rows[column] if printable else None)
            else:
                seen = outcome.result.get("observed_value")
                stoppers.append(f"{column or 'the table'}: {reason} (found {str(seen)[:80]})")
        return Verdict(rows, result, stoppers)

    def _validate(self, rows: pl.DataFrame) -> Any:
        import great_expectations as gx
        from great_expectations.expectations.expectation_configuration import (
            ExpectationConfiguration,
        )

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        try:
            expectations = [
                ExpectationConfiguration(**{**entry, "meta": {"number": number}}).to_domain_obj()
                for number, entry in enumerate(self._entries)
            ]
            suite = gx.ExpectationSuite(self.path.stem, expectations=expectations)
        except Exception as error:  # it has no common base class for a bad configuration
            raise self._broken(" ".join(str(error).split())[:300]) from None
        asset = context.data_sources.add_pandas("newsloop").add_dataframe_asset(self.path.stem)
        batch = asset.add_batch_definition_whole_dataframe("rows").get_batch(
            {"dataframe": rows.cast({pl.Enum: pl.String}).to_pandas()}
        )
        complete = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
        return batch.validate(suite, result_format=complete)


@contextmanager
def importing_meanwhile() -> Iterator[None]:
    """Great Expectations takes seconds to import, which Polars can spend on another core."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)  # or each Polars call would wait for its turn
    gc.disable()  # a third of the import is collections that find nothing
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(import_module, "great_expectations")
            yield
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(interval)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError(f"the time {text} needs an offset, such as +00:00")
    return moment.astimezone(UTC)


def _outside(values: pl.Expr, options: Mapping[str, Any], parse: Any) -> pl.Expr:
    outside = pl.lit(False)
    if (low := options.get("min_value")) is not None:
        outside |= values <= parse(low) if options.get("strict_min") else values < parse(low)
    if (high := options.get("max_value")) is not None:
        outside |= values >= parse(high) if options.get("strict_max") else values > parse(high)
    return outside


def _exception_message(info: Mapping[str, Any] | None) -> str | None:
    """Great Expectations reports its own errors as failed expectations, flat or by metric."""
    reports = [info] if not info or "raised_exception" in info else list(info.values())
    return next((str(r["exception_message"]) for r in reports if r and r["raised_exception"]), None)
