"""The start of a compressed cubin, which is enough to date it."""

from __future__ import annotations

from cushim.base.fast_stdlib import Iterator


def lz4(block: bytes, limit: int) -> Iterator[bytes]:
    """Ever longer starts of an LZ4 block, so that a reader can stop early."""
    out = bytearray()
    position, next_stop = 0, 24

    def length(start: int) -> int:
        nonlocal position
        more = 255 if start == 15 else 0
        while more == 255 and position < len(block):
            more, position = block[position], position + 1
            start += more
        return min(start, limit)

    while position < len(block) and len(out) < limit:
        token, position = block[position], position + 1
        literals = length(token >> 4)
        out += block[position : position + literals]
        position += literals + 2
        distance = int.from_bytes(block[position - 2 : position], "little")
        if not 0 < distance <= len(out):
            break
        size = length(token & 15) + 4
        out += (out[-distance:][:size] * (size // distance + 1))[:size]
        if len(out) >= next_stop:
            next_stop = 2 * len(out)
            yield bytes(out)
    yield bytes(out)


def zstd(frame: bytes, limit: int) -> Iterator[bytes]:
    """The start of a zstd frame. Nothing, on a system without libzstd."""
    import ctypes

    try:
        library = ctypes.cdll["libzstd.so.1"]  # This loads it once, for thousands of frames.
    except (OSError, AttributeError):
        return
    library.ZSTD_createDStream.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(library.ZSTD_createDStream())
    spaces = ctypes.create_string_buffer(limit), ctypes.create_string_buffer(frame, len(frame))
    # zstd's buffers are an address, a size and a position.
    out, source = (
        (ctypes.c_size_t * 3)(ctypes.addressof(space), len(space), 0) for space in spaces
    )
    library.ZSTD_decompressStream(stream, out, source)
    library.ZSTD_freeDStream(stream)
    yield ctypes.string_at(spaces[0], out[2])
