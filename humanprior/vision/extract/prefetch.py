"""Work ahead of a consumer on other threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ahead(
    pool: Executor,
    work: Callable[[T], R],
    items: Iterable[T],
    limit: int,
    size: Callable[[T], int] = lambda _: 1,
) -> Generator[R, None, None]:
    """Like `pool.map`, but it takes more items only while those that wait add up to `limit`."""
    waiting, total = deque[tuple[Future[R], int]](), 0
    try:
        for item in items:
            waiting.append((pool.submit(work, item), size(item)))
            total += waiting[-1][1]
            while total > limit:
                total -= waiting[0][1]
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        for future, _ in waiting:
            future.cancel()
