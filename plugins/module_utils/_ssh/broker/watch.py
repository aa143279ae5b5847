"""One thread that looks after every connection. With a thread each, a thousand would starve one another."""

from __future__ import annotations

import threading
import time

from .link import Link


class LinkWatch:
    def __init__(self) -> None:
        self._links: set[Link] = set()
        self._lock = threading.Lock()

    def add(self, link: Link) -> None:
        with self._lock:
            if not self._links:
                threading.Thread(target=self._run, daemon=True).start()
            self._links.add(link)

    def _run(self) -> None:
        while True:
            with self._lock:
                links = list(self._links)
            time.sleep(min(1.0, *(link.patience / 10 for link in links)))
            over = [link for link in links if not link.worth_keeping()]
            for link in over:
                # Closing can block on a stalled bastion.
                threading.Thread(target=link.close, daemon=True).start()
            with self._lock:
                self._links.difference_update(over)
                if not self._links:
                    return
