"""Check each request's key before anything else reads it."""

import hmac
from base64 import b64encode

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from newsloop.keys import Keys

_FOR_SITES = {"/v1/recommend", "/v1/page", "/v1/messages", "/v1/events", "/v1/items", "/metrics"}
_DOCS = ("/docs", "/openapi.json", "/static-offline-docs/")


class Guard:
    """A path that is not listed here needs the admin key."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._site, self._admin = app, keys.site.encode(), keys.admin.encode()
        self._logins = [b64encode(b"newsloop:" + key) for key in (self._site, self._admin)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        path = scope["path"]
        # The console checks its own sessions.
        if path in ("/healthz", "/console") or path.startswith("/console/"):
            return None
        header = next((value for name, value in scope["headers"] if name == b"authorization"), b"")
        scheme, _, key = header.partition(b" ")
        is_docs = path.startswith(_DOCS)
        if scheme.lower() == b"bearer":
            if hmac.compare_digest(key, self._site):
                if is_docs or path in _FOR_SITES:
                    return None
                return JSONResponse({"error": "This route needs NEWSLOOP_ADMIN_KEY."}, 403)
            if hmac.compare_digest(key, self._admin):
                return None
        # A browser resends a Basic login by itself, so it must open nothing but the docs.
        elif is_docs and any(hmac.compare_digest(key, login) for login in self._logins):
            return None
        challenge = 'Basic realm="user newsloop, with a key as password"' if is_docs else "Bearer"
        message = "Send a key as `Authorization: Bearer KEY`."
        return JSONResponse({"error": message}, 401, {"WWW-Authenticate": challenge})
