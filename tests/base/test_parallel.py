import threading
import time
from contextlib import contextmanager

import pytest

from csvm.base.context import stopping_when
from csvm.base.parallel import interruptible, spans, thread_map, using_cores
from csvm.base.progress import watched_by


def test_nested_work_keeps_its_order_and_shares_one_budget_of_cores():
    running, counts = set(), []

    def leaf(item):
        running.add(threading.get_ident())
        time.sleep(0.002)
        counts.append(len(running))
        running.remove(threading.get_ident())
        return item

    with using_cores(3):
        results = thread_map(lambda tens: thread_map(leaf, range(tens, tens + 10)), [0, 10, 20, 30])
    assert results == [list(range(tens, tens + 10)) for tens in (0, 10, 20, 30)]
    assert max(counts) == 3


def test_the_earliest_items_error_wins_even_if_it_comes_last():
    second_failed = threading.Event()

    def fail(item):
        if item == 0:
            second_failed.wait(10)
        second_failed.set()
        raise ValueError(item)

    with using_cores(2), pytest.raises(ValueError, match="0"):
        thread_map(fail, [0, 1])


def test_only_the_outermost_stage_is_watched_and_its_shares_sum_to_one():
    shares = {}

    @contextmanager
    def watcher(label):
        yield shares.setdefault(label, []).append

    with using_cores(2), watched_by(watcher):
        thread_map(lambda _: thread_map(abs, range(3), "inner"), range(4), "outer")
    assert shares == {"outer": [0.25] * 4}


@pytest.mark.parametrize(("count", "size"), [(0, 3), (9, 3), (10, 3), (5, 100)])
def test_spans_cover_the_range_in_the_fewest_pieces(count, size):
    pieces = [range(count)[span] for span in spans(count, size)]
    assert [item for piece in pieces for item in piece] == list(range(count))
    assert len(pieces) == -(-count // size) and all(len(piece) <= size for piece in pieces)


def test_a_long_library_call_is_left_when_the_work_is_abandoned():
    released = threading.Event()
    assert interruptible(lambda: 7) == 7
    with stopping_when(lambda: True), pytest.raises(KeyboardInterrupt):
        interruptible(lambda: released.wait(30))
    released.set()
