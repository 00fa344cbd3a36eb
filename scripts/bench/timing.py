"""How the benchmark and the sweep time a peer's call. timing.lua does the same for Tide."""

import math
import time
from collections.abc import Callable


def best_call(run_batch: Callable[[int], None], shortest: float, wants_more: Callable[[float, int], bool]) -> float:
    """The seconds that a call takes in the best batch. A batch under `shortest` does not count, and is doubled."""
    calls, best, spent, batches = 1, math.inf, 0.0, 0
    while wants_more(spent, batches):
        start = time.perf_counter()
        run_batch(calls)
        elapsed = time.perf_counter() - start
        spent += elapsed
        if elapsed < shortest:
            calls *= 2
        else:
            best, batches = min(best, elapsed / calls), batches + 1
    return best
