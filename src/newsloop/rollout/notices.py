"""Tell a webhook about failures, rejections, rollbacks and alerts."""

import os
import sys

import httpx

WEBHOOK_VARIABLE = "NEWSLOOP_WEBHOOK_URL"  # not a setting: such an address is a secret


def notify(kind: str, text: str) -> None:
    """Posts `{"kind", "text"}`. A webhook that is down never fails what it reports on."""
    if not (url := os.environ.get(WEBHOOK_VARIABLE)):
        return
    try:
        httpx.post(url, json={"kind": kind, "text": text}, timeout=10).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        print(f"The webhook was not reached ({type(error).__name__}).", file=sys.stderr)
