"""Users' text stays text, in shell code and on the terminal."""

from __future__ import annotations

from cushim.base.fast_stdlib import Sequence, re

_VISIBLE = bytes(range(32, 127))
_PLAIN = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_@%+=:,./-"


def shell_word(text: str) -> str:
    """`shlex.quote`, whose import is dear."""
    return text if _need_no_quotes([text]) else "'" + text.replace("'", "'\"'\"'") + "'"


def is_printable(text: str) -> bool:
    """`str.isprintable`, several times faster for ASCII."""
    return not text.encode().translate(None, _VISIBLE) if text.isascii() else text.isprintable()


def printable(text: str) -> str:
    """Control characters and undecodable bytes become escapes, which no terminal acts on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _escaped(c) for c in text)


def shell_words(words: Sequence[str]) -> str:
    return " ".join(words if _need_no_quotes(words) else map(shell_word, words))


def _need_no_quotes(words: Sequence[str]) -> bool:
    """One test for all, since most commands need none, and some have thousands of words."""
    text = "".join(words)
    return all(words) and text.isascii() and not text.encode().translate(None, _PLAIN)


def pasteable(words: Sequence[str]) -> str:
    """A command for bash or zsh that is safe to show, and means the same when pasted."""
    return " ".join(words if _need_no_quotes(words) else map(_pasteable_word, words))


def _escaped(character: str) -> str:
    errors = "surrogateescape" if "\udc80" <= character <= "\udcff" else "surrogatepass"
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", errors))


def _pasteable_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace("'", "\\'")
    return shell_word(word) if word.isprintable() else f"$'{printable(escaped)}'"


def dotted(release: Sequence[int]) -> str:
    return ".".join(map(str, release))


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def numbers_in(text: str, pattern: str) -> tuple[int, ...]:
    """The groups of the first match, such as the parts of a version. Empty if there is none."""
    match = re.search(pattern, text)
    return tuple(int(part) for part in match.groups() if part) if match else ()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
