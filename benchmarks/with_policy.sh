#!/usr/bin/env bash
# Stands in for `newsloop`, and makes one policy live whatever its verdict:
#   POLICY=dqn replay.py ebnerd DATA --newsloop benchmarks/with_policy.sh
set -euo pipefail
export PATH="$(dirname "$0")/../.venv/bin:$PATH"
[ "$1" = run ] || exec newsloop "$@"

python -c "
from pathlib import Path
from newsloop.config import update_settings
update_settings(Path('params.yaml'), **{'dqn': {'enabled': False}, '$POLICY': {'enabled': True}})"
newsloop run
newsloop promote "$(newsloop releases --json | python -c "
import json, sys
print(next(r['id'] for r in json.load(sys.stdin)['releases'] if r['policy'] == '$POLICY'))")"
