"""The exceptions that users are meant to see."""


class NewsloopError(Exception):
    """A problem the user can fix. The message names the cause and the fix."""


class UnavailableError(NewsloopError):
    """Nothing is wrong with the request, and it may work later."""
