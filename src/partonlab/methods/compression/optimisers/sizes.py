"""Finding the smallest set that is good enough."""

from collections.abc import Callable

_FIRST_SIZE = 16


def smallest_size(is_enough: Callable[[int], bool], fewest: int, most: int) -> int:
    """Double the size until it is enough, then bisect. `is_enough` has been asked about the result.

    If even `most` is not enough, `is_enough` must raise an error.
    """
    too_small = fewest - 1
    size = min(max(_FIRST_SIZE, fewest), most)
    while not is_enough(size):
        too_small = size
        size = min(2 * size, most)
    while size - too_small > 1:
        middle = (too_small + size) // 2
        if is_enough(middle):
            size = middle
        else:
            too_small = middle
    return size
