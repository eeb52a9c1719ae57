"""A pool of reusable objects that are expensive to build and not thread-safe."""

from collections import defaultdict
from collections.abc import Callable, Hashable


class ObjectPool[Key: Hashable, Item]:
    """Idle objects by key. Each method is atomic, so threads need no lock."""

    def __init__(self) -> None:
        self._idle: dict[Key, list[Item]] = defaultdict(list)

    def acquire(self, key: Key, create: Callable[[Key], Item]) -> Item:
        """Remove and return an idle object of `key`, or return `create(key)` if there is none."""
        try:
            return self._idle[key].pop()
        except IndexError:
            pass  # so that an error in `create` is not chained to this one
        return create(key)

    def release(self, key: Key, item: Item) -> None:
        """Make `item` available again. A caller skips this after an exception, which may have corrupted `item`."""
        self._idle[key].append(item)
