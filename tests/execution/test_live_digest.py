import gc

from falaj.execution.live_digest import live_digest


def test_mapping_that_changes_during_a_collection_of_garbage_does_not_fail_the_digest():
    """A collection runs finalisers, and so can let in another step's thread."""
    cache = dict.fromkeys(range(50_000))

    def change(phase, _):
        cache[len(cache)] = None

    gc.callbacks.append(change)
    try:
        digest = live_digest(lambda: cache)
    finally:
        gc.callbacks.remove(change)

    assert len(cache) > 50_000
    assert digest != live_digest(lambda: cache)
