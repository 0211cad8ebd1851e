import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tests.support import command, free_port


def test_the_guides_commands_work(tmp_path):
    random, start = np.random.default_rng(0), datetime(2026, 3, 1)  # noqa: DTZ001
    readers, step = ["ann", *map(str, range(40))], timedelta(minutes=5)
    rows = [
        f"{random.choice(readers)},/{n // 20 + random.integers(9)},{start + n * step}"
        for n in range(600)
    ]
    (tmp_path / "clicks.csv").write_text("\n".join(["User ID,URL,ts", *rows]))
    guide = (Path(__file__).parents[2] / "docs/your-own-log.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace(
        "8000", str(free_port())
    )
    done = command(tmp_path, "bash", "-ec", f"trap 'kill $(jobs -p)' EXIT\n{script}")
    assert "Verdict on" in done.stdout
    assert '{"accepted":3,"duplicates":0,"rejected":[]}{"accepted":1' in done.stdout
