"""A quick, over-broad look for any sign of GPU code, before the planner is loaded."""

from cushim.cuda import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def may_involve_gpu(
    name: str, argv: "Sequence[str]", library_path: str, plain: dict[str, bool]
) -> bool:
    """`plain` is told of each file that was read in vain, so that none is read twice."""
    if name.startswith(markers.ALWAYS_PLANNED):
        return True
    files, options = _objects_apart(_expanded(argv))
    if any(map(markers.is_gpu_word, options)) or any(map(_leads_to_cushim, options)):
        return True
    more, libraries, folders, includes = _named(options)
    if any(map(markers.is_cuda_library, libraries)) or any(map(markers.is_header_sign, includes)):
        return True
    if libraries:
        folders += [*library_path.split(":"), *markers.SYSTEM_LIBRARY_FOLDERS]
    for library in libraries:
        candidates = markers.library_file_names(library, static=False)
        more += [f"{folder or '.'}/{file}" for folder in folders for file in candidates]
    from cushim.binary.plain import is_plain_object  # A CUDA compile does not come this far.

    for file in (*files, *more):
        if not (file[-2:] == ".o" and is_plain_object(file)) and _has_sign(file):
            return True
        plain[file] = True
    return False


def _has_sign(file: str) -> bool:
    from cushim.binary.hints import file_has_sign

    return file_has_sign(file)


def _expanded(words: "Sequence[str]") -> "Sequence[str]":
    if "@" not in "".join(words):
        return words
    from cushim.argv.response import Expander, Uninspectable

    try:
        return Expander().expand(words)
    except Uninspectable:
        return ["-lcuda"]  # Any sign will do: the planner is to log why it cannot read them.


def _objects_apart(words: "Sequence[str]") -> tuple[list[str], list[str]]:
    """There may be thousands of objects, which need none of the tests that other words get."""
    objects: list[str] = []
    others: list[str] = []
    last = ""
    for word in words:
        is_object = word[-2:] == ".o" and word[0] != "-" and last[:1] != "-"
        (objects if is_object else others).append(word)
        last = word
    return objects, others


def _leads_to_cushim(word: str) -> bool:
    """A build may take its run path from `which nvcc`."""
    return "/cushim" in word and "/lib" in word


def _named(words: "Sequence[str]") -> tuple[list[str], list[str], list[str], list[str]]:
    """Every word that may be a file, a library's name, a library folder or an include folder."""
    files: list[str] = []
    libraries: list[str] = []
    folders: list[str] = []
    includes: list[str] = []
    last = ""
    for word in words:
        for part in _expanded(word.split(",")[1:]) if word[:4] == "-Wl," else (word,):
            if last in ("-l", "-L", "-I", "-isystem"):
                part = last + part
            if part[:1] != "-":
                if last != "-o":
                    files.append(part)
            elif part[:2] == "-L" or part.startswith(("--library-directory=", "--library-path=")):
                folders.append(part[2:] if part[1] == "L" else part.partition("=")[2])
            elif part[:2] == "-l" and part[2:] and part[2:] not in markers.SYSTEM_LIBRARIES:
                libraries.append(part[2:])
            elif part.startswith(("-I", "-isystem")) and part not in ("-I", "-isystem"):
                includes.append(part.removeprefix("-I").removeprefix("-isystem"))
            last = part
    return files, libraries, folders, includes
