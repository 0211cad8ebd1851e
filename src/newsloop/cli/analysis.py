def ope() -> None:
    raise NotImplementedError


def effects() -> None:
    raise NotImplementedError
