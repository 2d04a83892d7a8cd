from concurrent.futures import ThreadPoolExecutor

from segfuse_api.limiters import Limiter
from tests.cluster import until


def test_a_key_leaves_as_many_places_as_it_takes():
    limiter = Limiter(16, keys=100, busy_with="")
    taken = [sum(bool(limiter.try_enter(key)) for _ in range(16)) for key in "abcde"]
    assert taken == [8, 4, 2, 1, 1]


def test_the_only_key_may_take_every_place():
    limiter = Limiter(3, keys=1, busy_with="")
    assert [bool(limiter.try_enter("a")) for _ in range(4)] == [True, True, True, False]


def test_keys_that_wait_take_turns():
    limiter, order = Limiter(1, keys=1, busy_with="", patience=60), []

    def use(key):
        with limiter.held(key):
            order.append(key)

    with ThreadPoolExecutor(6) as threads, limiter.held("a"):
        for count, key in enumerate("aaaabb", 1):
            threads.submit(use, key)
            until(lambda count=count: len(limiter._waiting) == count)
    assert "".join(order) == "babaaa"
