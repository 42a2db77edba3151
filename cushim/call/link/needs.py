"""What the CUDA code in a link has, and what it lacks."""

from __future__ import annotations

from cushim.argv.dialects import DEVICE_LINK
from cushim.argv.linker import LinkLine, link_line
from cushim.argv.names import Family
from cushim.argv.parse import CUDA
from cushim.base.fast_stdlib import Iterable, Sequence, cached_property, re
from cushim.binary import device, objects, resolver
from cushim.binary.hints import file_has_sign
from cushim.binary.objects import ARCHIVE, SHARED, Object
from cushim.binary.region import Damaged
from cushim.binary.resolver import REGISTER, WRAPPER, Input, is_device_runtime, is_runtime_symbol
from cushim.call.call import Call, once
from cushim.call.driver import driver_of
from cushim.call.link.inputs import Library, read_inputs
from cushim.cuda import markers
from cushim.cuda.gpus import in_order
from cushim.machine.loader import expanded, loader_finds

_CXX_RUNTIME = ("__cxa_guard", "__gxx_personality", "_ZSt", "_ZNSt", "_ZNKSt", "_Zn", "_Zd")


class Link(resolver.Resolver):
    def __init__(
        self, call: Call, line: LinkLine, inputs: Sequence[Input], libraries: Sequence[Library]
    ) -> None:
        super().__init__(inputs, line.wanted)
        self._ctx, self.line, self.inputs, self.libraries = call.ctx, line, inputs, libraries
        # No final program will complete a Python module, so it must lack nothing of CUDA.
        self.is_module = line.shared and any(name.startswith("PyInit_") for name in self.own)
        self.is_final = line.strict or self.is_module
        self._device_link_only = call.command.mode == DEVICE_LINK

    @cached_property
    def unlinked(self) -> list[Object]:
        """The loaded relocatable objects that no device link has seen."""
        found = [module for module in self.modules if self.lacks_device_link(module)]
        return [*found, *self.spare] if self._device_link_only else found

    @cached_property
    def spare(self) -> list[Object]:
        """Archive members that no host symbol loads, but which device code may call into."""
        loaded = {module.place for module in self.modules}
        spare = {}
        for path in dict.fromkeys(linked.path for linked in self.inputs if linked.kind == ARCHIVE):
            if is_device_runtime(path):
                continue
            for module in resolver.device_objects(path):
                # The same object may also be given as a file, or in a second archive.
                known = module.defined and module.defined <= self.defined
                if module.place not in loaded and not known:
                    spare[frozenset(module.defined) or module.place] = module
        found = spare.values()
        return [
            linked
            for linked in found
            if linked.carries(device.OFFLOAD) or self.lacks_device_link(linked)
        ]

    def lacks_device_link(self, module: Object) -> bool:
        wanted = {name for name in module.undefined if name.startswith(REGISTER)}
        return not wanted <= self.defined and not is_device_runtime(module.place[0])

    @property
    def offloaded(self) -> list[Object]:
        """clang's new-driver objects, whose device code only clang can link."""
        return [module for module in self.modules if module.carries(device.OFFLOAD)]

    @property
    def hidden_in_archives(self) -> list[Object]:
        """clang looks for device code in archives only if something outside them has some."""
        carriers = (device.OFFLOAD, device.OPENMP)
        found = [module for module in self.modules if any(map(module.carries, carriers))]
        whole = tuple(f"{linked.path}(" for linked in self.inputs if linked.whole)
        seen = any(
            linked.name == linked.place[0] or linked.name.startswith(whole) for linked in found
        )
        return [] if seen or self.assumed else found

    @property
    def gpus_to_link(self) -> tuple[str, ...]:
        return common_gpus([*self.unlinked, *self.offloaded])

    @property
    def openmp_gpus(self) -> tuple[str, ...]:
        return self.gpus_of(device.OPENMP)

    def gpus_of(self, carrier: str) -> tuple[str, ...]:
        images = (image for module in self.modules for image in module.images)
        return in_order(image.gpu for image in images if image.carrier == carrier and image.gpu)

    @cached_property
    def _dating(self) -> tuple[tuple[int, ...], bool]:
        release, exactly = objects.made_by(self.modules)
        needs = " ".join(name for library in self.libraries_given for name in library.needed)
        if not exactly and (runtime := re.search(r"\blibcudart\.so\.(\d+)", needs)):
            return (release if release[:1] == (int(runtime[1]),) else (int(runtime[1]),)), True
        return release, exactly

    @cached_property
    def libraries_given(self) -> list[Object]:
        """The project's own shared libraries on the line, used or not."""
        ours = {library.path for library in self.libraries}
        paths = (
            linked.path
            for linked in self.inputs
            if linked.kind == SHARED and linked.path not in ours
        )
        return [objects.read_object(path, (path, 0, -1)) for path in paths if file_has_sign(path)]

    @property
    def release(self) -> tuple[int, ...]:
        return self._dating[0]

    @property
    def is_dated_exactly(self) -> bool:
        return self._dating[1]

    @property
    def missing_wrappers(self) -> set[str]:
        """Modules that a device link has seen, and that this link does not supply."""
        return {name for name in self.required if name.startswith(WRAPPER)}

    @property
    def missing_device_runtime(self) -> set[str]:
        return {name for name in self.missing_wrappers if "cuda_device_runtime" in name}

    @property
    def device_links(self) -> list[Object]:
        return list(filter(resolver.is_device_link, self.modules))

    @property
    def runtime_symbols(self) -> set[str]:
        """What the objects need of a CUDA runtime, if the link keeps none."""
        if self.runtime or self.library_without_runtime:
            return set()
        return set(filter(is_runtime_symbol, self.required))

    @property
    def library_without_runtime(self) -> Object | None:
        """A shared library that leaves the CUDA runtime to a program which has no shared one."""
        kept = self.runtime and not self.runtime.path.endswith(".a")
        needs = (markers.library_stem(name) for library in self.shared for name in library.needed)
        if kept or "cudart" in needs or not self.line.checks_libraries:
            return None
        for library in self.shared:
            if any(map(is_runtime_symbol, library.undefined - self.defined)):
                return library
        return None

    @property
    def driver_symbols(self) -> set[str]:
        """What the objects need of the driver's library, if that fails the link."""
        wanted = self.required if self.is_final and not self.line.static_at_end else ()
        return {name for name in wanted if name.startswith("cu") and name[2:3].isupper()}

    @cached_property
    def unfound_needs(self) -> list[tuple[str, Object]]:
        """Each CUDA library that a shared library needs, and the linker will seek in vain."""
        found: dict[str, Object] = {}
        if not self.line.checks_libraries:
            return []
        for library in self.shared:
            named = (*self.line.link_path, *self.line.run_path, *library.run_path)
            folders = expanded(named, library.place[0])
            for name in filter(markers.is_cuda_library, library.needed):
                if not loader_finds(self._ctx, name, folders):
                    found.setdefault(name, library)
        return list(found.items())

    @property
    def cxx_symbols(self) -> set[str]:
        """What the CUDA objects need of the C++ runtime, and no input defines."""
        wanted = {name for module in self.modules for name in module.undefined & self.required}
        return {name for name in wanted if name.startswith(_CXX_RUNTIME)}

    def named(self, *stems: str) -> list[Library]:
        return [library for library in self.libraries if library.stem in stems]


@once
def link_of(call: Call) -> Link | None:
    """None for a link that is not cushim's to judge: partial, foreign, or with a damaged input."""
    driver = driver_of(call)
    line = link_line(call.command, driver.as_needed, call.ctx.get("LD_RUN_PATH"))
    if line.partial or driver.foreign:
        return None
    try:
        inputs, libraries = read_inputs(call, line)
        link = Link(call, line, inputs, libraries)
        if link.assumed and _may_lose_kernels(call, link):
            from cushim.call.link.trial import with_sources_compiled

            link = Link(call, line, with_sources_compiled(call, inputs), libraries)
    except (Damaged, OSError):
        return None
    return link


def common_gpus(modules: Sequence[Object]) -> tuple[str, ...]:
    """Each GPU of the objects that all of them can serve. A link for any other would fail."""
    every = in_order(image.gpu for module in modules for image in module.images if image.gpu)
    gpus = tuple(gpu for gpu in every if all(module.serves(gpu) for module in modules)) or every
    # -arch=sm_90a also leaves plain PTX, and nvcc refuses sm_100 beside sm_100f.
    built = {image.gpu for module in modules for image in module.images if image.code != "ptx"}
    implied = {gpu for gpu in gpus if f"{gpu}f" in gpus or (f"{gpu}a" in gpus and gpu not in built)}
    return tuple(gpu for gpu in gpus if gpu not in implied)


def newest_release(modules: Iterable[Object]) -> tuple[int, ...]:
    """The oldest CUDA that can have made all of these."""
    return objects.made_by(list(modules))[0]


def _may_lose_kernels(call: Call, link: Link) -> bool:
    """Such a link passes all the same, so only the symbols of its sources can tell."""
    command = call.command
    if call.family == Family.NVCC:
        chosen = command.has("-arch", "-code", "-gencode")
        return bool(link.unlinked) and not chosen and command.mode != DEVICE_LINK
    if command.has("-fsycl") or command.inputs(CUDA):
        return False  # The sources may not compile until the command is repaired.
    return bool(link.offloaded or link.gpus_of(device.OPENMP))
