"""The effects in a user's table, overall and in each segment of readers."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from newsloop.errors import NewsloopError
from newsloop.evaluation.columns import Columns
from newsloop.evaluation.effects import Effect, Effects, Study, Variables, estimate_effects

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class Roles:
    """The columns that play each part."""

    outcome: str
    treatments: Sequence[str]
    instruments: Sequence[str]
    controls: Sequence[str] = ()
    clusters: Sequence[str] = ()
    segment: str | None = None

    @property
    def variables(self) -> list[str]:
        return [self.outcome, *self.treatments, *self.instruments, *self.controls]


@dataclass(frozen=True)
class EffectsReport:
    rows: int
    rows_dropped: int
    effects: dict[str, Effect]
    segments: dict[str, Effects]
    notes: list[str]


def report_effects(table: Columns, roles: Roles, *, drop_incomplete: bool = False) -> EffectsReport:
    _check_roles(table, roles)
    needed = roles.variables + ([] if roles.segment is None else [roles.segment])
    complete = np.ones(table.table.height, dtype=bool)
    for name in needed:
        filled = ~table.blank(name)
        complete &= filled
        if not drop_incomplete:
            table.require(name, filled, "Fill it in, or pass --drop-incomplete to skip such rows.")
    if not complete.any():
        raise NewsloopError(f"No row has all of {', '.join(needed)}. Leave out the empty columns.")
    table = table.keep(complete)

    study = Study(
        table.numbers(roles.outcome),
        {name: table.numbers(name) for name in roles.treatments},
        _variables(table, roles.instruments),
        _variables(table, roles.controls),
        tuple(map(table.clusters, roles.clusters)),
    )
    overall = estimate_effects(study)
    groups = {} if roles.segment is None else _categories(table, roles.segment)
    segments = {label: _segment_effects(study.subset(rows)) for label, rows in groups.items()}
    respelled = [
        f"In {name!r}, {label!r} is read as {meaning!r}."
        for name in dict.fromkeys(needed)
        if not table.is_numeric(name)
        for label, meaning in _misspellings(table.text(name)).items()
    ]
    notes = [*overall.notes, *respelled]
    return EffectsReport(overall.rows, int((~complete).sum()), overall.effects, segments, notes)


def _check_roles(table: Columns, roles: Roles) -> None:
    name, uses = Counter(map(table.resolve, roles.variables)).most_common(1)[0]
    if uses > 1:
        raise NewsloopError(
            f"The column {name!r} is named {uses} times. Give each column one role: outcome, "
            "treatment, instrument or control."
        )
    if len(roles.clusters) > 2:
        raise NewsloopError("Errors can be clustered in two ways at most. Remove a --cluster.")
    if roles.segment is not None and table.resolve(roles.segment) in map(
        table.resolve, [roles.outcome, *roles.treatments]
    ):
        raise NewsloopError(
            "Splitting by the outcome or a treatment biases the estimates. Give --segment a "
            "column that was known before the treatment."
        )


def _variables(table: Columns, names: Sequence[str]) -> Variables:
    """Numeric columns as they are; for text, an indicator of each category but the first."""
    variables = {}
    for name in names:
        if table.is_numeric(name):
            variables[name] = table.numbers(name)
            continue
        categories = list(_categories(table, name).items())
        # A lone category stays, to be reported as constant.
        for label, rows in categories[1:] or categories:
            variables[f"{name}={label}"] = rows.astype(np.float64)
    return variables


def _categories(table: Columns, name: str) -> dict[str, np.ndarray]:
    cells = table.text(name)
    cells = cells.replace(_misspellings(cells))
    labels = cells.unique().sort()
    if labels.len() > MAX_CATEGORIES:
        raise NewsloopError(
            f"{name!r} has {labels.len():,} categories, such as {labels[0][:60]!r}. Group them "
            f"into at most {MAX_CATEGORIES}, or write them as plain numbers if they are amounts."
        )
    return {label: (cells == label).to_numpy() for label in labels}


def _misspellings(cells: pl.Series) -> dict[str, str]:
    """Labels that differ from a commoner one only in case, Unicode form or a final period."""
    usual: dict[str, str] = {}
    meanings = {
        label: usual.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        for label, _ in Counter(cells).most_common()
    }
    return {label: meaning for label, meaning in meanings.items() if label != meaning}


def _segment_effects(study: Study) -> Effects:
    try:
        return estimate_effects(study)
    except NewsloopError as error:  # one small segment must not cost the others their answer
        return Effects(study.outcome.size, {}, [f"No estimate. {error}"])
