"""How one model's training went."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel


class TrainingRecord(BaseModel):
    losses: list[float]
    # Beside simple baselines, for models that the evaluate stage cannot judge alone.
    comparison: dict[str, Any] | None = None
    export_error: float  # the largest gap between the scores of Keras and of ONNX Runtime

    def save(self, folder: Path) -> None:
        (folder / "training.json").write_text(self.model_dump_json(indent=2))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "training.json").read_bytes())
