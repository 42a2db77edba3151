"""All that a diagnosis can go by: the output, what the shims saw, and the machine."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from cushim.base.context import Context
from cushim.base.cure import (
    Cure,
    adapting,
    installing,
    under_cushim,
)
from cushim.base.text import dotted, numbers_in
from cushim.cuda.releases import Version
from cushim.diagnosis.output.cleaning import cleaned
from cushim.diagnosis.output.evidence import has_errors, mentions_gpu, relevant_lines
from cushim.log.journal import Entry
from cushim.machine.torch import installed_torch
from cushim.project.cmake_cache import cache_of
from cushim.project.cmake_trees import trees_of
from cushim.rules import registry
from cushim.rules.rule import ADAPT
from cushim.settings.load import Settings, load
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities, advice
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import all_toolkits, general_toolkit

_ROOT = r"""(?<![^\s:"'(=I])(/[^\s:"'(]{1,400}?)/(?:bin/(?:nvcc|\.\./)|targets/)"""
_RELEASE = r"/cuda-(\d+)\.(\d+)/|identification is NVIDIA (\d+)\.(\d+)|tools, release (\d+)\.(\d+)"


class FailedBuild:
    def __init__(
        self,
        ctx: Context,
        output: str,
        calls: Sequence[Entry] = (),
        command: Sequence[str] = (),
        began: int = 0,
    ) -> None:
        if ctx.language:
            from cushim.diagnosis.output.languages import in_english

            output = in_english(output, ctx.language)
        self.ctx, self.text, self.calls = ctx, cleaned(output), calls
        self.command = command  # Empty for a saved log, which may be of another machine.
        self.began = began  # In nanoseconds, as a file's times are.
        self.is_of_probes = False  # Is the text a configure script's own log?
        self.knows_machine = True
        self._mentioned: dict[str, list[str]] = {}

    @classmethod
    def of_another_machine(cls, output: str, env: Mapping[str, str]) -> FailedBuild:
        """For a sample, whose diagnosis must not depend on what is installed here."""
        build = cls(Context(env, "/"), output)
        build.knows_machine, build.settings = False, Settings()
        build.ran, build.toolkit, build.toolkits = None, None, []
        return build

    @cached_property
    def settings(self) -> Settings:
        with contextlib.suppress(InvalidSetting):
            return load(self.ctx)
        return Settings()

    @cached_property
    def evidence(self) -> str:
        """Where a symptom may stand."""
        return relevant_lines(self.text)

    @cached_property
    def has_errors(self) -> bool:
        return has_errors(self.evidence)

    @cached_property
    def involves_gpu(self) -> bool:
        compiled = any((call.toolkit or call.gpus) and not call.probe for call in self.calls)
        return compiled or mentions_gpu("\n".join([*self.command, self.text]))

    @cached_property
    def _words(self) -> str:
        """Wherever an option of the failed compile may stand."""
        last = [word for call in self.calls[-20:] for word in call.options]
        return " ".join([*self.command, *last, self.text])

    def mentions(self, pattern: str) -> list[str]:
        if pattern not in self._mentioned:
            self._mentioned[pattern] = re.findall(pattern, self._words)
        return self._mentioned[pattern]

    @cached_property
    def cmake_caches(self) -> dict[str, dict[str, str]]:
        used = (call.folder for call in self.calls)
        trees = trees_of(self.ctx.cwd, self.command, used) if self.command else ()
        return {tree: cache_of(tree) for tree in trees}

    @cached_property
    def ran(self) -> Toolkit | None:
        """The toolkit that the build is known to have used."""
        roots = [call.toolkit for call in reversed(self.calls) if call.toolkit]
        roots += [match[1] for match in islice(re.finditer(_ROOT, self.text), 20)]
        for cache in self.cmake_caches.values():
            nvccs = (cache.get(key, "") for key in ("CMAKE_CUDA_COMPILER", "CUDA_NVCC_EXECUTABLE"))
            roots += [nvcc for nvcc in nvccs if nvcc.endswith("/nvcc")]
        return next(filter(None, (toolkit_at(self.ctx, root) for root in roots)), None)

    @cached_property
    def toolkit(self) -> Toolkit | None:
        """That one, or else the one that a build here would get."""
        with contextlib.suppress(InvalidSetting):
            return self.ran or general_toolkit(self.ctx, self.settings)
        return None

    @cached_property
    def toolkits(self) -> list[Toolkit]:
        with contextlib.suppress(InvalidSetting):
            return list(all_toolkits(self.ctx, self.settings))
        return []

    @cached_property
    def release(self) -> Version:
        """Of the toolkit that ran. Empty if nothing tells."""
        if not self.ran and (told := numbers_in(self.text, _RELEASE)):
            return told
        toolkit = self.ran or (self.toolkit if self.command else None)
        return abilities.version(toolkit) if toolkit else ()

    @property
    def label(self) -> str:
        if self.ran:
            return abilities.label(self.ran)
        return f"CUDA {dotted(self.release)}" if self.release else "this toolkit"

    def another_toolkit(
        self, oldest: Version = (), newest: Version = (), gpus: Sequence[str] = ()
    ) -> Cure:
        if oldest and not newest and self.mentions(r"torch\.__version__|torch/utils/cpp_extension"):
            # PyTorch refuses a toolkit of another major release than its own.
            if not (torch := self.command and installed_torch(self.ctx)):
                return installing("install the toolkit of your PyTorch's own release")
            if oldest[:1] <= torch.cuda[:1]:
                oldest, newest = max(oldest, torch.cuda[:1]), torch.cuda[:1]
        if self.knows_machine:
            with contextlib.suppress(InvalidSetting):
                return advice.another_toolkit(self.ctx, self.settings, oldest, newest, gpus)
        return advice.toolkit_to_install(oldest, newest, gpus)

    def ways_to_get(self, piece: str) -> list[Cure]:
        return advice.ways_to_get(self.toolkit, piece)

    def ways_of(self, rule_names: Sequence[str]) -> list[Cure]:
        """How to have these rules repair the build."""
        rules = [
            rule for rule in registry.every_record() if rule.name in rule_names and rule.repair
        ]
        cures = []
        if any(rule.default for rule in rules) and not self.command:
            cures.append(under_cushim("let cushim repair the build"))
        elif any(rule.default for rule in rules) and self._passed_the_shims_by:
            cures.append(adapting("let cushim reach the nvcc that the build names by its path"))
        if any(rule.when == ADAPT for rule in rules):
            cures.append(adapting("let cushim adapt the build"))
        return cures[:1] if self.command else cures

    @property
    def _passed_the_shims_by(self) -> bool:
        is_unseen = not any(call.tool.endswith("/nvcc") for call in self.calls)
        return (
            is_unseen
            and not self.settings.dry_run
            and bool(self.mentions(r"nvcc (?:fatal|error)|/bin/nvcc\b|tmpxft_|nvlink "))
        )
