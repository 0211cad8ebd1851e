"""Short lists of articles, kept in order of score."""

from newsloop.features.jit import Array, leaf_kernel


@leaf_kernel
def raise_on(board: Array, article: int, score: float) -> None:
    """Give `article` its new score, which is no lower than its last."""
    last = len(board) - 1
    if board[last].article and score <= board[last].score:
        return
    place = 0
    while place < last and board[place].article and board[place].article != article:
        place += 1
    _settle(board, place, article, score)


@leaf_kernel
def move_on(board: Array, article: int, score: float) -> None:
    """Give `article` its new score, which may be lower than its last."""
    last = len(board) - 1
    for place in range(len(board)):
        if board[place].article == article:
            while place < last and board[place + 1].article and board[place + 1].score >= score:
                board[place] = board[place + 1]
                place += 1
            _settle(board, place, article, score)
            return
        if not board[place].article:
            break
    raise_on(board, article, score)


@leaf_kernel
def _settle(board: Array, place: int, article: int, score: float) -> None:
    """Put the article at `place`, or as far above it as its score reaches."""
    while place and board[place - 1].score < score:
        board[place] = board[place - 1]
        place -= 1
    board[place].article = article
    board[place].score = score
