"""How a release uses its models, and what it is called."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from newsloop.config.pipeline import NominatorSettings
from newsloop.releases import files
from newsloop.workspace import file_hash


class Lineage(BaseModel):
    conditions: str  # a digest of the code, settings and erasures that training had
    parent: str | None = None
    warm_starts: int = 0  # in a row, up to this release


class Recipe(BaseModel):
    format_version: Literal[1] = 1
    policy: str
    nominators: NominatorSettings
    # Further pairs of towers, by the prefix of their files, with how many each nominates.
    more_nominators: dict[str, int] = {}
    reading_time_weight: float
    # The span of events that the models learned from.
    trained_from: float
    trained_until: float
    lineage: Lineage | None = None  # if warm starts were on

    @property
    def is_long_term(self) -> bool:
        """It gives up clicks now for later ones, which only live readers can judge."""
        return self.policy != "supervised"

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / files.RECIPE).read_bytes())


def release_id(folder: Path) -> str:
    """Named by content, so that what is served is what was judged."""
    hashes = "".join(map(file_hash, files.served(folder)))
    day = datetime.fromtimestamp(Recipe.read(folder).trained_until, UTC)
    return f"{day:%Y%m%d}-{hashlib.sha256(hashes.encode()).hexdigest()[:10]}"
