"""Run every benchmark, or those that are named. Leave the machine idle meanwhile."""

import subprocess
import sys

NAMES = (
    *("ingest", "counters", "two_tower", "retrain", "growth", "serving", "scale"),
    *("off_policy", "bandits", "catalogue", "ablation"),
)
SIMULATED = ("gate_errors", "loop", "policies")

failed = []
for name in sys.argv[1:] or (*NAMES, *SIMULATED):
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
