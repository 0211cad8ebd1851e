"""Who may see the console: whoever has shown the admin key within the last twelve hours."""

import hmac
import secrets
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request, Response
from itsdangerous import BadData, URLSafeTimedSerializer

from newsloop.serving.bodies import read_bytes

_COOKIE, _SECONDS, _MAX_FIELDS = "newsloop_console", 12 * 3600, 50


class SignInNeededError(Exception):
    pass


class Sessions:
    """The cookie holds a signed random token, and each form must repeat that token."""

    def __init__(self, admin_key: str) -> None:
        self._key, self._signer = admin_key.encode(), URLSafeTimedSerializer(admin_key, "console")

    def is_key(self, text: str) -> bool:
        return hmac.compare_digest(text.strip().encode(), self._key)

    def open(self, request: Request, response: Response, name: str) -> None:
        value = self._signer.dumps({"token": secrets.token_hex(16), "name": name[:100]})
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            _COOKIE,
            value,
            _SECONDS,
            path="/console",
            secure=secure,
            httponly=True,
            samesite="strict",
        )

    def close(self, response: Response) -> None:
        response.delete_cookie(_COOKIE, path="/console")

    async def require(self, request: Request) -> None:
        """Sets `request.state.token` and `.name`, and for a POST `.form`."""
        if self.is_key(request.headers.get("authorization", "").removeprefix("Bearer ")):
            session = {"token": "", "name": "admin"}  # no other site can make a browser send this
        else:
            try:
                session = self._signer.loads(request.cookies.get(_COOKIE, ""), _SECONDS)
            except BadData:
                raise SignInNeededError from None
        request.state.token, request.state.name = session["token"], session["name"]
        if request.method == "POST":
            request.state.form = form = await read_form(request)
            if not hmac.compare_digest(form.pop("token", "").encode(), session["token"].encode()):
                raise HTTPException(
                    403, "This form is stale or from another site. Reload the page."
                )


async def read_form(request: Request) -> dict[str, str]:
    """Without its empty fields."""
    try:
        return dict(parse_qsl((await read_bytes(request)).decode(), max_num_fields=_MAX_FIELDS))
    except ValueError:
        raise HTTPException(422, "The form could not be read.") from None
