"""Estimate what each channel's messages do, if any were decided."""

from newsloop.errors import NewsloopError
from newsloop.stages import made
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    table_file = made(workspace.reports / "messages") / "table.parquet"
    if not (logged := workspace.segments / "messages.parquet").exists():
        return
    import polars as pl

    from newsloop.data.schema import Tables
    from newsloop.evaluation.columns import Columns
    from newsloop.evaluation.effects_report import Roles, report_effects
    from newsloop.evaluation.message_effects import DRAW, EFFECTS_FILE, SENT, study_table

    settings, messages = workspace.settings, pl.read_parquet(logged, glob=False)
    events = Tables.of(workspace).log
    table = study_table(messages, events, settings.gate.metric, settings.messages.outcome_hours)
    table.write_parquet(table_file)
    sent, draws = ([name for name in table.columns if name.startswith(p)] for p in (SENT, DRAW))
    try:
        roles = Roles("outcome", sent, draws, clusters=["user_id"], segment="segment")
        report = report_effects(Columns.read(table_file), roles)
    except NewsloopError as error:  # too few messages must not stop a release
        print(f"No estimate yet. {error}")
        return
    write_json(workspace.reports / EFFECTS_FILE, report)
    for name, effect in report.effects.items():
        interval = f"{effect.low:.3g} to {effect.high:.3g}"
        print(f"{name}: {effect.estimate:.3g} ({interval}); naive {effect.naive:.3g}")
