"""The exceptions that users are meant to see."""


class NewsloopError(Exception):
    """A problem the user can fix. The message names the cause and the fix."""


class UnavailableError(NewsloopError):
    """Nothing is wrong with the request, and it may work later."""


TRY_AGAIN = 75  # a stage's exit code for that: EX_TEMPFAIL


def missing_extra(what: str, extra: str) -> NewsloopError:
    return NewsloopError(
        f'{what} needs an extra. In newsloop\'s checkout: pip install ".[{extra}]"'
    )
