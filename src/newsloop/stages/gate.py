"""Judge the candidates. Only `newsloop run` acts on the verdict."""

import json

from newsloop.evaluation.report import Evaluation
from newsloop.rollout.gate import judge_all
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    reports = workspace.reports
    evaluation = Evaluation.model_validate_json((reports / "evaluation.json").read_bytes())
    records = json.loads((reports / "training.json").read_bytes()).values()
    export_error = max(record["export_error"] for record in records)
    gate = judge_all(evaluation, export_error, workspace.settings.gate)
    write_json(reports / "gate.json", gate)
    for judgement in gate.judgements:
        print(f"{judgement.policy}: {judgement.verdict}")
