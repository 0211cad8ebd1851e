"""Layouts of logs, each a small reader onto the one schema."""

from pathlib import Path

from newsloop.data.formats.ebnerd import Ebnerd
from newsloop.data.formats.globo import Globo
from newsloop.data.formats.mind import Mind
from newsloop.data.formats.movielens import MovieLens
from newsloop.data.formats.obd import OpenBandit
from newsloop.data.formats.table import Table

FORMATS: dict[str, type[Table]] = {
    "table": Table,
    "wide": Table,  # told from its header
    "ebnerd": Ebnerd,
    "mind": Mind,
    "globo": Globo,
    "movielens": MovieLens,
    "obd": OpenBandit,
}


def recognise_format(path: Path) -> str:
    """The public data set that `path` holds, or else `table`."""
    matches = [name for name, layout in FORMATS.items() if layout.recognises(path)]
    return matches[0] if len(matches) == 1 else "table"
