"""The lock on state that threads share: DyNet's single graph, an encoder, and the caches."""

import os
import threading

GLOBAL_LOCK = threading.RLock()

if hasattr(os, "register_at_fork"):  # a forked child has no other thread that could release it
    os.register_at_fork(
        before=GLOBAL_LOCK.acquire,
        after_in_parent=GLOBAL_LOCK.release,
        after_in_child=GLOBAL_LOCK.release,
    )
