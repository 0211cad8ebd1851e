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
    while place and board[place - 1].score < score:
        board[place] = board[place - 1]
        place -= 1
    board[place].article = article
    board[place].score = score


@leaf_kernel
def take_off(board: Array, article: int) -> None:
    kept = 0
    for place in range(len(board)):
        if board[place].article != article:
            board[kept] = board[place]
            kept += 1
    for place in range(kept, len(board)):
        board[place].article = 0
        board[place].score = 0
