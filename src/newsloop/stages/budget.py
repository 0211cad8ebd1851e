"""Train the time-budget agent, if it is enabled."""

from newsloop.stages import made
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, folder = workspace.settings, made(workspace.artifacts / "budget")
    if not settings.budget.enabled:
        return
    from newsloop.evaluation.budget_lists import BUDGETS, compare_agents
    from newsloop.releases.files import BUDGET_AGENT
    from newsloop.releases.models import Network
    from newsloop.training.budget_agent import train_agent

    record = train_agent(settings.budget, settings.seed, folder)
    agents = {"agent": Network(folder / BUDGET_AGENT)}
    record.comparison = {}
    for budget in BUDGETS:
        report = record.comparison[f"simulated budget {budget}"] = compare_agents(
            agents, budget, 1000, settings.seed
        )
        rates = ", ".join(f"{name} {row['play_rate'].value:.3f}" for name, row in report.items())
        print(f"Simulated play rate at budget {budget}: {rates}.")
    record.save(folder)
