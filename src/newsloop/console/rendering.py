"""Turn a screen's figures into a page."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

HEADERS = {
    # Plotly writes style elements. No script but our own files may run.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(5400), duration(40 * 86_400)
    ('42 s', '1.5 h', '40 d')
    """
    size, unit = next((pair for pair in _UNITS if abs(seconds) >= pair[0]), (1, "s"))
    return f"{seconds / size:,.{0 if abs(seconds) >= 10 * size else 1}f} {unit}"


def _moment(value: datetime | float) -> datetime:
    return value if isinstance(value, datetime) else datetime.fromtimestamp(value, UTC)


def _number(value: float | None, form: str = ".3g") -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


_TEMPLATES = Environment(
    loader=PackageLoader("newsloop.console"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    number=_number,
    duration=duration,
    when=lambda value: f"{_moment(value):%Y-%m-%d %H:%M}",
    ago=lambda value: duration(time.time() - _moment(value).timestamp()),
)


def page(request: Request, screen: str, status: int = 200, **figures: Any) -> HTMLResponse:
    common = {"screen": screen, "token": getattr(request.state, "token", None)}
    return HTMLResponse(
        _TEMPLATES.get_template(f"{screen}.html").render(common | figures), status, HEADERS
    )


def go_to(screen: str) -> RedirectResponse:
    return RedirectResponse(f"/console/{screen}", 303)


def report(path: Path) -> Any:
    """A stage's report. DVC removes it while the stage runs."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
