"""Compare random, best single and contextual choice of variants on the log."""

from newsloop.data.schema import Tables
from newsloop.evaluation.variant_policies import compare_policies, logged_exposures
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    settings = workspace.settings
    rows = logged_exposures(Tables.of(workspace), settings.memory)
    policies = compare_policies(rows, settings.seed) if rows else {}
    write_json(workspace.reports / "variants.json", {"exposures": len(rows), "policies": policies})
    if figures := [f"{name} {value.dr.value:.4f}" for name, value in policies.items() if value.dr]:
        print(f"Take rate on {len(rows):,} exposures, doubly robust: {', '.join(figures)}.")
