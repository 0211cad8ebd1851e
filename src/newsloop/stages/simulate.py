"""Write the simulated publisher's log, unless the workspace has data of its own."""

from newsloop.stages import made
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, folder = workspace.settings, made(workspace.root / "data/simulated")
    if settings.data.events is not None:
        return
    from newsloop.simulator.front_page import first_log

    _, tables = first_log(settings.simulator, settings.seed)
    tables.write(folder)
    print(f"Simulated {settings.simulator.days} days of {settings.simulator.readers:,} readers.")
