"""Save feature state, and load it again. A snapshot is a cache of the log."""

import hashlib
import zipfile
from pathlib import Path

import numpy as np
import orjson
from pydantic import BaseModel

from newsloop.features import layout
from newsloop.features.catalogue import Catalogue, Rows
from newsloop.features.contests import Contest
from newsloop.features.jit import Array
from newsloop.features.pairs import reindexed
from newsloop.features.state import FeatureState
from newsloop.workspace import replacing

_DEFINITION = repr([item for item in vars(layout).items() if item[0].isupper()])
DEFINITION_HASH = hashlib.sha256(_DEFINITION.encode()).hexdigest()[:12]
UNREADABLE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile)
Frozen = dict[str, Array]


class Origin(BaseModel):
    """What a snapshot holds: one imported history, and the event log up to a position."""

    format_version: int = 1
    history: str = ""
    position: int = 0


def freeze(state: FeatureState, origin: Origin) -> Frozen:
    """A copy that another thread can write while the state moves on."""
    return {name: table.copy() for name, table in _as_bytes(state, origin).items()}


def save(path: Path, state: FeatureState, origin: Origin) -> None:
    write(path, _as_bytes(state, origin))


def _as_bytes(state: FeatureState, origin: Origin) -> Frozen:
    rows = dict.fromkeys(layout.ARTICLE_TABLES, len(state.articles.ids))
    rows |= {"readers": len(state.readers.ids), "pairs": state.store.site["pair_count"][0]}
    tables = {**state.store._asdict(), "waiting": state.waiting}
    del tables["slots"]
    texts = {
        "origin": origin.model_dump(),
        "names": [state.readers.ids, state.articles.ids, state.catalogue.descriptions],
        "contests": {item: contest.dump() for item, contest in state.contests.items()},
    }
    return {
        **{name: table[: rows.get(name)].view(np.uint8) for name, table in tables.items()},
        **{
            name: np.frombuffer(orjson.dumps(text, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
            for name, text in texts.items()
        },
    }


def write(path: Path, frozen: Frozen) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **frozen)


def read_origin(path: Path) -> Origin:
    with np.load(path) as saved:
        return Origin.model_validate_json(saved["origin"].tobytes())


def read(path: Path) -> tuple[FeatureState, Origin]:
    state = FeatureState()
    with np.load(path) as saved:
        blank = state.store._asdict()
        tables = {name: saved[name].view(blank[name].dtype) for name in blank if name != "slots"}
        state.store = reindexed(state.store._replace(**tables))
        state.waiting = saved["waiting"].view(layout.EVENT)
        readers, articles, descriptions = orjson.loads(saved["names"].tobytes())
        contests = orjson.loads(saved["contests"].tobytes())
        origin = Origin.model_validate_json(saved["origin"].tobytes())
    state.contests = {item: Contest.load(dumped) for item, dumped in contests.items()}
    state.readers, state.articles = Rows(readers), Rows(articles)
    state.catalogue = Catalogue(descriptions)
    return state, origin
