"""Messages in another language as the tools say them in English, by the tools' own catalogues."""

from __future__ import annotations

import gettext
import re
from collections.abc import Iterator, Mapping

_DOMAINS = ("libc", "make", "bash", "ld", "bfd", "collect2")
_VERSIONED = ("gcc", "cpplib")
_FOLDERS = ("/usr/share/locale", "/usr/share/locale-langpack")
_SEARCHED = 256 << 10  # So much of the output's end decides which messages to look for.
_SHORTEST = 4
# A directive of printf, gcc or ld. It may have an argument's number, and gcc's `q` for quotes.
_DIRECTIVE = r"%(?:(\d)\$)?(q?)[-+#.*\d]*[lzw]*(p[A-Z]|[A-Za-z])"
_WITHOUT_AN_ARGUMENT = r"%[FXP](?=[%:\s])"
_QUOTE = "[\"'`\u00ab\u00bb\u201a\u201e\u2018\u2019\u201c\u201d\u300c\u300d]\u00a0?"


def in_english(output: str, language: str) -> str:
    end = output[-_SEARCHED:]
    pairs = (
        (english, theirs)
        for catalogue in _catalogues(language)
        for english, theirs in catalogue.items()
        if isinstance(english, str) and english and _may_be_in(end, theirs)
    )
    # The longest first, since a short message may be a part of a long one.
    for english, theirs in sorted(pairs, key=lambda pair: -len(_longest_piece(pair[1]))):
        output = _translated(output, _plain(english), _plain(theirs))
    return output


def _catalogues(language: str) -> Iterator[Mapping[object, str]]:
    versioned = [
        f"{name}{suffix}"
        for name in _VERSIONED
        for suffix in ("", *map("-{}".format, range(9, 20)))
    ]
    for folder in _FOLDERS:
        for domain in (*_DOMAINS, *versioned):
            found = gettext.translation(domain, folder, [language], fallback=True)
            yield vars(found).get("_catalog", {})


def _plain(message: str) -> str:
    text = re.sub(_WITHOUT_AN_ARGUMENT, "", message).replace("%<", "'").replace("%>", "'")
    return text.strip(": \n") if text != message else text.strip("\n")


def _longest_piece(message: str) -> str:
    return max(re.split(r"%[-+#.*\d$]*\S|\n", message), key=len)


def _may_be_in(output: str, message: str) -> bool:
    piece = _longest_piece(message)
    return (
        len(piece.strip().encode()) >= _SHORTEST and "\n" not in message.strip() and piece in output
    )


def _translated(output: str, english: str, theirs: str) -> str:
    pattern, done = "", 0
    directives = list(re.finditer(_DIRECTIVE, theirs))
    for position, directive in enumerate(directives, 1):
        is_at_an_end = directive.start() == 0 or directive.end() == len(theirs)
        value = r"\d+" if directive[3] in "di" else r"\S*" if is_at_an_end else ".*?"
        group = f"(?P<a{directive[1] or position}>{'.*?' if directive[2] else value})"
        pattern += _literal(theirs[done : directive.start()])
        pattern += f"{_QUOTE}{group}\u00a0?{_QUOTE}" if directive[2] else group
        done = directive.end()
    pattern += _literal(theirs[done:])

    def filled(match: re.Match[str]) -> str:
        values = iter(value for _, value in sorted(match.groupdict().items()))
        return re.sub(
            _DIRECTIVE, lambda part: ("'{}'" if part[2] else "{}").format(next(values, "")), english
        )

    try:
        return re.sub(rf"(?<!\w){pattern}" if theirs.isascii() else pattern, filled, output)
    except re.error:  # It uses one argument twice.
        return output


def _literal(text: str) -> str:
    return _QUOTE.join(map(re.escape, text.split("'")))
