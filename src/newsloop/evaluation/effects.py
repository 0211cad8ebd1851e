"""Causal effects by two-stage least squares, beside what plain regression would claim."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from linearmodels.iv import IV2SLS

from newsloop.errors import NewsloopError
from newsloop.evaluation.intervals import cluster_totals, effective_size, t_interval

WEAK_F = 10  # Staiger and Stock 1997
MAX_F = 1e9  # stands for infinity, which JSON lacks: the instruments fix the treatment exactly
MIN_EFFECTIVE_CLUSTERS = 20
COLLINEAR = 1e-11  # the share of a column's variance below which it adds nothing

Variables = dict[str, np.ndarray]


@dataclass(frozen=True)
class Effect:
    """The change in the outcome for one more unit of a treatment."""

    estimate: float
    std_error: float
    low: float | None
    high: float | None
    naive: float
    first_stage_f: float
    weak_instrument: bool
    recommendation: Literal["more", "less"] | None  # of the treatment, to raise the outcome
    reasons: list[str]  # why there is no recommendation


@dataclass(frozen=True)
class Study:
    outcome: np.ndarray
    treatments: Variables
    instruments: Variables
    controls: Variables
    clusters: tuple[np.ndarray, ...] = ()

    def subset(self, rows: np.ndarray) -> "Study":
        groups = (self.treatments, self.instruments, self.controls)
        treatments, instruments, controls = (
            {name: values[rows] for name, values in group.items()} for group in groups
        )
        clusters = tuple(codes[rows] for codes in self.clusters)
        return Study(self.outcome[rows], treatments, instruments, controls, clusters)


@dataclass(frozen=True)
class Effects:
    rows: int
    effects: dict[str, Effect]
    notes: list[str]


def estimate_effects(study: Study) -> Effects:
    """Fit all treatments together, with errors robust to unequal variance and to clustering."""
    rows = study.outcome.size
    _check_size(study)
    constant = np.ones((rows, 1))
    controls, redundant = _independent(study.controls, beside=constant)
    controls = np.hstack([constant, controls])
    treatments = _all_independent(study.treatments, controls, "treatment")
    instruments = _all_independent(study.instruments, controls, "instrument")
    outcome = _standardised(study.outcome)

    exogenous = np.hstack([controls, instruments])
    moved = exogenous @ np.linalg.lstsq(exogenous, treatments)[0]
    regressors = np.hstack([controls, moved])
    if not _full_rank(regressors.T @ regressors / rows):
        raise NewsloopError(
            "The instruments do not move each treatment separately, so no effect can be "
            "estimated. Give each treatment an instrument that changes it."
        )
    leverage = np.square(np.linalg.pinv(regressors))
    errors = _error_options(study.clusters)
    fit = IV2SLS(outcome, controls, treatments, instruments).fit(**errors)
    naive = np.linalg.lstsq(np.hstack([controls, treatments]), outcome)[0]
    freedom = min((np.unique(codes).size - 1 for codes in study.clusters), default=fit.df_resid)

    effects = {}
    for index, (name, values) in enumerate(study.treatments.items()):
        column = controls.shape[1] + index
        unit = study.outcome.std() / values.std()
        variance = fit.cov.iloc[column, column]
        if variance < -COLLINEAR:
            raise NewsloopError("Two-way clustering gave a negative variance. Use one --cluster.")
        effects[name] = _judge(
            estimate=float(fit.params.iloc[column] * unit),
            std_error=float(np.sqrt(abs(variance)) * unit),
            freedom=freedom,
            naive=float(naive[column] * unit),
            first_stage_f=_conditional_f(index, treatments, moved, controls, instruments, errors),
            informative=min(
                effective_size(cluster_totals(leverage[column], codes))
                for codes in study.clusters or [None]
            ),
        )
    notes = [f"The control {name!r} is constant or repeats the others." for name in redundant]
    return Effects(rows, effects, notes)


def _check_size(study: Study) -> None:
    if len(study.instruments) < len(study.treatments):
        raise NewsloopError(
            f"{len(study.treatments)} treatments need as many instruments, and "
            f"{len(study.instruments)} came. Repeat --instrument."
        )
    needed = len(study.controls) + len(study.instruments) + 2
    if study.outcome.size < needed:
        raise NewsloopError(
            f"Too few rows ({study.outcome.size}): these columns need at least {needed}."
        )
    if not np.ptp(study.outcome):
        raise NewsloopError("The outcome is the same in every row, so nothing can explain it.")
    if any(not np.ptp(codes) for codes in study.clusters):
        raise NewsloopError("All rows are in one cluster. Give --cluster a column of reader ids.")


def _standardised(values: np.ndarray) -> np.ndarray:
    """Columns of very different size, such as a timestamp and a flag, would ruin the solve."""
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros_like(values)


def _full_rank(gram: np.ndarray) -> bool:
    return bool(np.linalg.eigvalsh(gram)[0] > COLLINEAR)


def _independent(variables: Variables, beside: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The standardised columns that add to `beside` and to each other, and the others' names."""
    matrix = np.column_stack([beside, *map(_standardised, variables.values())])
    gram = matrix.T @ matrix / len(matrix)
    given = beside.shape[1]
    kept, redundant = list(range(given)), []
    for column, name in enumerate(variables, start=given):
        if _full_rank(gram[np.ix_([*kept, column], [*kept, column])]):
            kept.append(column)
        else:
            redundant.append(name)
    return matrix[:, kept[given:]], redundant


def _all_independent(variables: Variables, controls: np.ndarray, role: str) -> np.ndarray:
    matrix, redundant = _independent(variables, beside=controls)
    if redundant:
        raise NewsloopError(
            f"The {role} {redundant[0]!r} is constant, or repeats the controls and other "
            f"{role}s. It must vary by itself: remove it or the column that it repeats."
        )
    return matrix


def _error_options(clusters: tuple[np.ndarray, ...]) -> dict[str, Any]:
    if not clusters:
        return {"cov_type": "robust", "debiased": True}
    return {"cov_type": "clustered", "debiased": True, "clusters": np.column_stack(clusters)}


def _conditional_f(
    index: int,
    treatments: np.ndarray,
    moved: np.ndarray,
    controls: np.ndarray,
    instruments: np.ndarray,
    errors: dict[str, Any],
) -> float:
    """How strongly the instruments move one treatment apart from the rest.

    Sanderson and Windmeijer 2016. Separate first-stage Fs all look strong when one instrument
    moves every treatment alike. For a single treatment this is the usual robust F.
    """
    others = np.delete(np.arange(treatments.shape[1]), index)
    slopes = np.linalg.lstsq(np.hstack([controls, moved[:, others]]), treatments[:, index])[0]
    apart = treatments[:, index] - treatments[:, others] @ slopes[controls.shape[1] :]
    fit = IV2SLS(apart, np.hstack([controls, instruments]), None, None).fit(**errors)
    if fit.resid_ss / apart.size < COLLINEAR:
        return MAX_F
    own = slice(controls.shape[1], None)
    coefficients, covariance = fit.params.to_numpy()[own], fit.cov.to_numpy()[own, own]
    wald = coefficients @ np.linalg.pinv(covariance) @ coefficients
    return float(np.clip(wald / (instruments.shape[1] - others.size), 0, MAX_F))


def _judge(
    *,
    estimate: float,
    std_error: float,
    freedom: int,
    naive: float,
    first_stage_f: float,
    informative: float,
) -> Effect:
    interval = t_interval(estimate, std_error, freedom)
    weak = first_stage_f < WEAK_F
    reasons = []
    if weak:
        reasons.append(
            f"The instrument is weak (first-stage F {first_stage_f:.2f}, below {WEAK_F}), so "
            "neither the estimate nor its interval can be trusted."
        )
    if informative < MIN_EFFECTIVE_CLUSTERS:
        reasons.append(
            f"In effect the estimate rests on {informative:.1f} independent rows or clusters; "
            f"its interval needs {MIN_EFFECTIVE_CLUSTERS}."
        )
    if not reasons and not interval.excludes_zero():
        reasons.append("The interval includes zero.")
    return Effect(
        estimate=estimate,
        std_error=std_error,
        low=interval.low,
        high=interval.high,
        naive=naive,
        first_stage_f=first_stage_f,
        weak_instrument=weak,
        recommendation=None if reasons else "more" if estimate > 0 else "less",
        reasons=reasons,
    )
