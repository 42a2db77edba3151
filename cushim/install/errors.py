"""Why an install failed, read from what the installer printed."""

from __future__ import annotations

import re

DISK_IS_FULL = "the disk is full; XDG_DATA_HOME moves cushim's folder"
_SETTINGS = "check the installer's own settings for indexes and proxies"
_HTTP = r"(?:HTTP |HTTP error |too many |returned error: |error \()({0})\b|\b({0}) \w+ Error"


class InstallError(Exception):
    """The message names the cause and the cure."""


class NotInIndex(InstallError):
    """The index answered, and lacks that package or that version."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


_NO_SUCH_RELEASE = "the package index does not have that release"
# The first that shows wins. With several indexes, one may refuse while another lists versions.
_CAUSES = (
    (r"No space left|quota exceeded|StorageFull", InstallError, DISK_IS_FULL),
    (r"from versions: \d", NotInIndex, _NO_SUCH_RELEASE),
    (
        _HTTP.format("40[137]") + r"|EOFError|401 Unauthorized|403 Forbidden",
        InstallError,
        f"the package index refused the request (HTTP 401 or 403); {_SETTINGS}, and your login",
    ),
    (_HTTP.format("429"), InstallError, "the package index limits the rate (HTTP 429); try later"),
    (_HTTP.format("50[0234]"), InstallError, "the package index has a fault (HTTP 5xx); try later"),
    (
        r"DO NOT MATCH THE HASHES|BadZipFile|Wheel .* is invalid|[Hh]ash mismatch|ChecksumMismatch",
        InstallError,
        "a downloaded file is damaged; clear the installer's cache, and try again",
    ),
    (
        r"CERTIFICATE_VERIFY_FAILED|invalid peer certificate|SSL certificate problem",
        InstallError,
        f"the package index has a certificate that is not trusted; {_SETTINGS}",
    ),
    (
        r"NewConnectionError|ProxyError|ConnectTimeout|SSLError|Failed to fetch|Could not resolve"
        r"|[Cc]ould(n't| not) connect|CondaHTTPError|Download error|Subdir .* not loaded"
        r"|Read ?[Tt]ime|error sending request|NameResolutionError|Connection (refused|reset)",
        InstallError,
        f"the package index cannot be reached; check the network, and {_SETTINGS}",
    ),
    (
        r"none of the wheel's tags|no wheels with a matching platform",
        NotInIndex,
        "the package index has no build of it for this machine's processor and glibc",
    ),
    (
        r"from versions: none|package index lookups were disabled",
        NotInIndex,
        f"no index has that package, or the index answered with a login page; {_SETTINGS}",
    ),
    (
        r"No matching distribution|No solution found|does not exist|PackagesNotFound"
        r"|not installable|SolverError|nothing provides",
        NotInIndex,
        _NO_SUCH_RELEASE,
    ),
)


def from_output(what: str, output: str, details: str = "") -> InstallError:
    """`details` is the installer's own log, which alone has the index's answers."""
    for sign, kind, cause in _CAUSES:
        if re.search(sign, f"{output}\n{details}"):
            message = f"cannot fetch {what}: {cause}"
            return NotInIndex(message, output) if kind is NotInIndex else InstallError(message)
    errors = re.findall(r"(?im)^.*(?:error|critical).*", _without_secrets(output))
    last = errors[-1] if errors else _without_secrets(output)[-300:]
    return InstallError(f"cannot fetch {what}: the installer failed: {last}")


def _without_secrets(text: str) -> str:
    """A token may stand anywhere in a URL but for its host."""
    text = re.sub(r"(\w+://)(?:[^\s/]*@)?([^\s/]*)\S*", r"\1\2/...", text)
    return re.sub(r"(?<=url: )/\S+", "/...", text)
