"""Commands that analyse one table and need no workspace."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsloop.cli.output import JsonFlag, console, print_json, print_table
from newsloop.errors import NewsloopError

if TYPE_CHECKING:
    from newsloop.evaluation.effects import Effects
    from newsloop.evaluation.effects_report import EffectsReport
    from newsloop.evaluation.intervals import Estimate
    from newsloop.evaluation.off_policy_report import OffPolicyReport

TableFile = Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or JSON Lines table.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file.")]


class Propensities(StrEnum):
    CONDITIONAL = "conditional"  # given the slots above, as newsloop logs them
    MARGINAL = "marginal"


def ope(
    file: TableFile,
    switch_threshold: Annotated[
        float | None,
        typer.Option(help="Switch-DR ignores weights above this. Default: chosen from the log."),
    ] = None,
    shrinkage: Annotated[
        float | None,
        typer.Option(help="Shrinkage-DR's lambda; less shrinks more. Default: chosen likewise."),
    ] = None,
    lists: Annotated[
        Propensities | None,
        typer.Option(help="Also join rows into lists by request_id and position."),
    ] = None,
    anytime: Annotated[
        bool, typer.Option("--anytime", help="Add a lower bound that is safe to look at often.")
    ] = False,
    encoding: Encoding = "utf-8",
    as_json: JsonFlag = False,
) -> None:
    """Estimate from logged decisions what another policy would have earned.

    Columns: reward, propensity, target_propensity.
    Optional: predicted_reward with target_predicted_reward; user_id.
    """
    from newsloop.evaluation.columns import Columns
    from newsloop.evaluation.list_tables import anytime_bound, list_estimates
    from newsloop.evaluation.off_policy_report import decisions_in, evaluate_policy

    table = Columns.read(file, encoding=encoding)
    log = decisions_in(table)
    more = list_estimates(table, log, marginal=lists == Propensities.MARGINAL) if lists else {}
    if anytime:
        more["anytime_ips"] = anytime_bound(table, log)
    del table
    report = evaluate_policy(log, switch_threshold=switch_threshold, shrinkage=shrinkage)
    if as_json:
        print_json(asdict(report) | {name: asdict(found) for name, found in more.items()})
    else:
        _print_off_policy(report, more)


def effects(
    file: TableFile,
    outcome: Annotated[list[str], typer.Option(help="The column to explain.")],
    treatment: Annotated[list[str], typer.Option(help="What was done. Repeats.")],
    instrument: Annotated[
        list[str], typer.Option(help="A random draw that moved a treatment. Repeats.")
    ],
    control: Annotated[
        list[str] | None, typer.Option(help="A column to hold fixed. Repeats.")
    ] = None,
    cluster: Annotated[
        list[str] | None, typer.Option(help="Ids of related rows, such as readers. Up to two.")
    ] = None,
    segment: Annotated[
        list[str] | None, typer.Option(help="Also estimate for each value of this column.")
    ] = None,
    drop_incomplete: Annotated[
        bool, typer.Option("--drop-incomplete", help="Skip and count rows with empty cells.")
    ] = False,
    encoding: Encoding = "utf-8",
    as_json: JsonFlag = False,
) -> None:
    """Estimate causal effects by two-stage least squares, beside plain regression."""
    from newsloop.evaluation.columns import Columns
    from newsloop.evaluation.effects_report import Roles, report_effects

    # These two are lists only because a repeated option would silently replace the first.
    if len(outcome) > 1 or len(segment or ()) > 1:
        raise NewsloopError("Give --outcome and --segment once. Run the command again for another.")
    split_by = segment[0] if segment else None
    roles = Roles(outcome[0], treatment, instrument, control or (), cluster or (), split_by)
    table = Columns.read(file, encoding=encoding)
    report = report_effects(table, roles, drop_incomplete=drop_incomplete)
    if as_json:
        print_json(asdict(report))
        return
    _print_effects(f"Effect on {roles.outcome}", report)
    if report.rows_dropped:
        console.print(f"Rows skipped for empty cells: {report.rows_dropped:,}.")
    for label, found in report.segments.items():
        _print_effects(f"\nWhere {split_by} is {label!r}", found)


def _print_off_policy(report: "OffPolicyReport", more: "dict[str, Estimate]") -> None:
    estimates = {
        "Logging policy": report.logged,
        "IPS": report.ips,
        "SNIPS": report.snips,
        "Replay": report.replay,
        "Direct": report.dm,
        "Doubly robust": report.dr,
        f"Switch-DR ({report.switch_threshold or 0:.4g})": report.switch_dr,
        f"Shrinkage-DR ({report.shrinkage or 0:.4g})": report.shrinkage_dr,
        f"{'DR' if report.dr else 'SNIPS'} minus logging policy": report.difference,
        **more,
    }
    print_table(
        ("Mean reward", "Value", "95% low", "95% high"),
        [(name, found.value, found.low, found.high) for name, found in estimates.items() if found],
    )
    readers = "taken as independent" if report.readers is None else f"{report.readers:,} readers"
    overlap = report.overlap
    console.print(
        f"\nEffective sample size: {report.effective_sample_size:,.1f} of {report.rows:,} rows "
        f"({readers}).\nOverlap: mean weight {overlap.mean_weight.value:.3f} (ideally 1), largest "
        f"{overlap.max_weight:.4g}; {overlap.matched_share:.1%} of rows have weight."
    )
    if report.dr is None:
        console.print("Direct and DR estimates need predicted_reward and target_predicted_reward.")
    if report.verdict is None:
        console.print("No verdict.", *report.reasons)
    elif report.verdict == "inconclusive":
        console.print("Verdict: inconclusive. The difference's interval includes zero.")
    else:
        console.print(f"Verdict: the target policy is {report.verdict} than the logging policy.")


def _print_effects(title: str, found: "Effects | EffectsReport") -> None:
    console.print(f"{title} ({found.rows:,} rows)")
    if found.effects:
        print_table(
            ("Treatment", "Estimate", "Std error", "95% low", "95% high", "Naive", "First-stage F"),
            [
                (name, it.estimate, it.std_error, it.low, it.high, it.naive, it.first_stage_f)
                for name, it in found.effects.items()
            ],
        )
    for name, effect in found.effects.items():
        if effect.recommendation is None:
            console.print(f"{name}: no recommendation.", *effect.reasons)
        else:
            console.print(f"{name}: {effect.recommendation} of it raises the outcome.")
    for note in found.notes:
        console.print(note)
