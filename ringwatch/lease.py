"""A lock on S3, which has none of its own."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ringwatch_jobs.storage import Place, entries, remove

RENEW_SECONDS, LAPSE_SECONDS = 10, 120


@contextmanager
def lease(folder: Place) -> Iterator[None]:
    """Write a claim, then look: whoever sees no other live claim holds the lock, and keeps its own fresh.

    A claim's age is measured against our own, so only the server's clock counts.
    """
    claim, released = folder / uuid.uuid4().hex, threading.Event()

    def is_alone() -> bool:
        claim.write_bytes(b"")
        written = {found.place: found.stamp[1] / 1e9 for found in entries(folder)}
        ours = written.pop(claim)
        return all(ours - theirs > LAPSE_SECONDS for theirs in written.values())

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError):
                claim.write_bytes(b"")

    while not is_alone():
        remove(claim)
        time.sleep(random.uniform(0, RENEW_SECONDS / 2))
    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        remove(claim)
