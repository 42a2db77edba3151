"""A bounded part of any amount of output, which keeps the errors that came early."""

from __future__ import annotations

import re
import threading

RECENT = 1 << 20  # Up to twice this much of the end is kept whole, and at least a quarter.
MAX_SIFTED = 4 << 20
_BEFORE, _AFTER = 2000, 1200
# Whatever a tool says of a failure, it or make has one of these words close by. Two patterns that
# begin with plain text are far quicker than one that does not.
_SIGNS = (rb"rror(?<!-Werror)(?<!no-error)", rb"fatal(?!-)")
_DIGITS = bytes.maketrans(b"123456789", b"000000000")


class Excerpt:
    def __init__(self) -> None:
        self._sifted: list[bytes] = []
        self._recent: list[bytes] = []
        self._seen: set[int] = set()
        self._sifted_size = self._recent_size = 0

    def add(self, data: bytes) -> None:
        self._recent.append(data)
        self._recent_size += len(data)
        if self._recent_size > 2 * RECENT:
            whole = b"".join(self._recent)
            cut = whole.find(b"\n", -RECENT // 4) + 1 or len(whole) - RECENT // 4
            self._sift(whole, cut)
            self._recent, self._recent_size = [whole[cut:]], len(whole) - cut

    def text(self) -> str:
        return b"".join([*self._sifted, *self._recent]).decode(errors="replace")

    def _sift(self, data: bytes, end: int) -> None:
        places = []
        signs = _SIGNS if self._sifted_size < MAX_SIFTED else ()
        for sign in signs:
            pattern, position = re.compile(sign), 0
            while (match := pattern.search(data, position, end)) and len(
                self._seen
            ) < MAX_SIFTED // 64:
                position = (
                    data.find(b"\n", match.end(), match.end() + _AFTER) + 1 or match.end() + _AFTER
                )
                # The same message for another line of source adds nothing.
                key = hash(data[max(match.start() - 200, 0) : position].translate(_DIGITS))
                if key not in self._seen:
                    self._seen.add(key)
                    places.append(match.start())
        kept_to = 0
        for position in sorted(places):
            start, stop = max(position - _BEFORE, kept_to), min(position + _AFTER, end)
            if start < stop and self._sifted_size < MAX_SIFTED:
                self._sifted.append((b"\n" if start > kept_to else b"") + data[start:stop])
                self._sifted_size += stop - start
                kept_to = stop
        self._sifted += [b"\n"] if places else []


class Transcript:
    """Several streams as one excerpt, line by line, in the order in which the lines ended."""

    def __init__(self) -> None:
        self._excerpt, self._lock = Excerpt(), threading.Lock()
        self._unended: dict[int, bytes] = {}

    def add(self, stream: int, data: bytes) -> None:
        end = data.rfind(b"\n") + 1
        with self._lock:
            start = self._unended.get(stream, b"")
            if end or len(start) > RECENT:
                self._excerpt.add(start + data[:end] if start else data[:end])
                start = b""
            self._unended[stream] = start + data[end:]

    @property
    def ends_within_a_line(self) -> bool:
        return any(self._unended.values())

    def text(self) -> str:
        return self._excerpt.text() + b"\n".join(self._unended.values()).decode(errors="replace")
