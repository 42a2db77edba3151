"""The outside world as one value. It is read once, where cushim is entered, and passed on."""

from __future__ import annotations

import os

from cushim.base.fast_stdlib import Any, Callable, Hashable, Iterator, Mapping, Sequence, TypeVar
from cushim.base.files import is_compiler_cache, is_program, is_shim_folder, read_start

Value = TypeVar("Value")
TIMEOUT = 30
NVCC_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
NO_NVCC_FLAGS = dict.fromkeys(NVCC_VARIABLES, "")  # For cushim's own calls of nvcc.
UNDO = "CUSHIM_UNDO"  # JSON: for each variable, its old value and the one that cushim gave it.
# The launcher's patterns mirror the false ones, and a test compares them.
TRUTH = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


class Context:
    def __init__(self, env: Mapping[str, str], cwd: str) -> None:
        self.env, self.cwd = env, cwd
        self._known: dict[Hashable, Any] = {}

    @classmethod
    def current(cls) -> Context:
        try:
            return cls(dict(os.environ), os.getcwd())
        except FileNotFoundError:  # The working folder was deleted. A build may leave it at once.
            return cls(dict(os.environ), "/")

    def changed(self, changes: Mapping[str, str | None]) -> Context:
        """With these variables set, or unset for None. What is known of files stays known."""
        merged = {**self.env, **changes}
        later = Context({name: text for name, text in merged.items() if text is not None}, self.cwd)
        later._known = self._known
        return later

    def afresh(self) -> Context:
        """The same variables with nothing known, for when files have changed."""
        return Context(self.env, self.cwd)

    def as_started(self) -> Context:
        """In the C locale Python exports an LC_CTYPE of its own, which changes gcc's messages."""
        entries = read_start("/proc/self/environ", 1 << 24).split("\0")
        original = dict(entry.partition("=")[::2] for entry in entries if entry)
        return self.changed({"LC_CTYPE": original.get("LC_CTYPE")}) if original else self

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = compute()
        known: Value = self._known[key]
        return known

    def get(self, variable: str) -> str:
        return self.env.get(variable, "")

    def is_on(self, switch: str) -> bool:
        return TRUTH.get(self.get(switch).strip().lower() or "0", True)

    def was_exported_by_cushim(self, variable: str) -> bool:
        """And unset before. A compile cannot afford to import json for this."""
        return f'"{variable}": [null' in self.get(UNDO)

    @property
    def home(self) -> str:
        return self.get("HOME") or self.get("CUSHIM_HOME") or os.path.expanduser("~")

    @property
    def language(self) -> str:
        """The one that tools print their messages in, such as `de`. Empty for English."""
        locale = self.get("LC_ALL") or self.get("LC_MESSAGES") or self.get("LANG")
        if locale in ("", "C", "POSIX"):
            return ""
        name = (self.get("LANGUAGE") or locale).partition(":")[0].partition(".")[0]
        return "" if name.startswith(("en", "C")) else name

    def folders_in(self, variable: str) -> list[str]:
        value = self.get(variable)
        return [folder or "." for folder in value.split(":")] if value else []

    def on_path(self, name: str) -> Iterator[str]:
        """Each program of this name on PATH, but for cushim's shims."""
        for folder in self.folders_in("PATH"):
            path = os.path.join(folder, name)
            if is_program(path) and not is_shim_folder(folder):
                yield path

    def which(self, *names: str) -> str:
        """The first of these programs: not a shim, and not ccache or the like under its name."""
        paths = (path for name in names for path in self.on_path(name))
        return next((path for path in paths if not is_compiler_cache(path)), "")

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        timeout: float | None = TIMEOUT,
        stdin: str = "",
    ) -> tuple[int, str]:
        """A tool's status, which is negative if it did not run to its end, and its output."""
        import subprocess

        try:
            done = subprocess.run(
                argv,
                input=stdin.encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                # A tool may call others through the shims, which have nothing to add there.
                env={**self.env, "LC_ALL": "C", "CUSHIM_DISABLE": "1", **(env or {})},
                close_fds=False,  # make passes its jobserver as open descriptors.
                timeout=timeout,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return -1, str(error)
        return done.returncode, os.fsdecode(done.stdout)

    def build(self, argv: Sequence[str], scratch: str, stdin: str = "") -> tuple[int, str]:
        """Likewise, for a compiler that may take long, and must leave no file outside `scratch`."""
        return self.run(argv, {**NO_NVCC_FLAGS, "TMPDIR": scratch}, None, stdin)
