"""params.yaml as typed models. Unknown keys are errors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, NonNegativeInt, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from newsloop.config.base import Section
from newsloop.config.data import DataSettings, TextSettings, ValidationSettings
from newsloop.config.live import (
    ClusterSettings,
    ListSettings,
    LogSettings,
    MessageSettings,
    RolloutSettings,
    TriggerSettings,
    VariantSettings,
)
from newsloop.config.pipeline import (
    EvaluationSettings,
    ExampleSettings,
    FeatureSettings,
    GateSettings,
    MemorySettings,
    NominatorSettings,
    RankerSettings,
    RetrainingSettings,
    RetrievalSettings,
    ScoringSettings,
    SplitSettings,
)
from newsloop.config.policies import (
    AutoencoderSettings,
    BudgetSettings,
    DqnSettings,
    ReinforceSettings,
)
from newsloop.config.simulator import SimulatorSettings
from newsloop.errors import NewsloopError

Model = TypeVar("Model", bound=BaseModel)


class Settings(Section):
    format_version: Literal[1] = 1
    seed: NonNegativeInt = 0
    data: DataSettings = DataSettings()
    simulator: SimulatorSettings = SimulatorSettings()
    validation: ValidationSettings = ValidationSettings()
    text: TextSettings = TextSettings()
    split: SplitSettings = SplitSettings()
    memory: MemorySettings = MemorySettings()
    features: FeatureSettings = FeatureSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    nominators: NominatorSettings = NominatorSettings()
    examples: ExampleSettings = ExampleSettings()
    ranker: RankerSettings = RankerSettings()
    retraining: RetrainingSettings = RetrainingSettings()
    dqn: DqnSettings = DqnSettings()
    reinforce: ReinforceSettings = ReinforceSettings()
    budget: BudgetSettings = BudgetSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    scoring: ScoringSettings = ScoringSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    gate: GateSettings = GateSettings()
    rollout: RolloutSettings = RolloutSettings()
    triggers: TriggerSettings = TriggerSettings()
    lists: ListSettings = ListSettings()
    variants: VariantSettings = VariantSettings()
    messages: MessageSettings = MessageSettings()
    log: LogSettings = LogSettings()
    cluster: ClusterSettings = ClusterSettings()


def load_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(YAML(typ="safe").load(path) or {})
    except YAMLError as error:
        raise NewsloopError(f"{path.name} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise NewsloopError(f"Fix {path.name}: {describe(error)}") from None


def update_settings(path: Path, **sections: Mapping[str, object]) -> None:
    """Change values in params.yaml, and keep its comments."""
    yaml = YAML()
    params = yaml.load(path)
    for name, values in sections.items():
        params.setdefault(name, {}).update(values)
    yaml.dump(params, path)


def checked(kind: type[Model], fields: object, context: object = None) -> Model:
    try:
        return kind.model_validate(fields, context=context)
    except ValidationError as error:
        raise NewsloopError(describe(error)) from None


def describe(error: ValidationError) -> str:
    """One line that names each wrong field and what is wrong with it."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:5]:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key; check its spelling"
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
