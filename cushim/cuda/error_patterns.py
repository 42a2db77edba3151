"""One error, as nvcc, gcc, clang and the linkers spell it. Each pattern's groups are the names."""

from __future__ import annotations

from cushim.base.fast_stdlib import re
from cushim.cuda.markers import CUDA_LIBRARY_PREFIXES

# cublasLt and cudart_static, but not a project's npparser.
CUDA_LIBRARY = rf"(?:{'|'.join(sorted(CUDA_LIBRARY_PREFIXES, reverse=True))}|nppi(?:com)?)(?:_\w+)?"
UNDEFINED = r"undefined (?:reference to(?: symbol)?|symbol:) [`']?"
NOT_LOADED = r"(?:ImportError|OSError|symbol lookup error|dlopen).{0,4096}undefined symbol: "
NO_LIBRARY = r"(?:(?:cannot find|unable to find library) -l|library not found: )"
NO_NVCC = (
    r"\bnvcc: (?:[cC]ommand not found|not found|No such file)|No CMAKE_CUDA_COMPILER could be"
    r"|Failed to find nvcc|No such file or directory: 'nvcc'|not find suitable CUDA compiler"
    r"|Could not find nvcc|Specify CUDA_TOOLKIT_ROOT_DIR"
    r"|Could NOT find CUDA(?:Toolkit)? \(missing(?!: CUDA_CUDART\))"
    r"|CUDA Toolkit not found|command not found: nvcc|Unknown compiler\(s\): \[\['nvcc"
    r"|Could not find `nvcc`|Failed to (?:run|execute) .?nvcc|CMAKE_CUDA_COMPILER not set, after"
    r"|Could not find .?nvcc.? executable|Dependency \"cuda\" not found"
    r"|(?i:error\b.{0,40}\b(?:(?:nvcc|cuda(?: toolkit| compiler)?) "
    r"(?:was |is |could )?not (?:be )?found"
    r"|(?:cannot|could not|unable to) (?:find|locate) (?:the |a )?"
    r"(?:nvcc|cuda(?: toolkit)?)\b(?! (?:inst|dev))))"
    r"|The nvcc binary could not be located|Could not find a cuda installation"
)
CUDA_LEFT_OUT = (
    r"(?im)^.{0,80}(?:Looking for a CUDA compiler - NOTFOUND|Could NOT find CUDA(?:Toolkit)?\b"
    r"|checking (?:for|whether|if)\b.{0,60}(?:nvcc|cuda).{0,60}\.\.\. (?:no|not found)$"
    r"|(?:dependency cuda|program nvcc)\b.{0,30} found: NO"
    r"|\b(?:cuda|nvcc)(?: toolkit| compiler)? (?:was |is )?not found).{0,80}"
)
NVCC_FAILS = (
    r"Failed to detect a default CUDA architecture|Couldn't find CUDA library root"
    r"|_CMAKE_CUDA_WHOLE_FLAG"
)
WITHOUT_SYNC = (
    r"Instruction '(?:shfl|vote)' without '\.sync' is not supported"
    r'|error: identifier "__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)" is undefined'
)
SECOND_CUB = r"CUB_NS_QUALIFIER|/cub/\S+ error: .{0,200}(?:has already been defined|is ambiguous)"
OWN_LERP = (
    r"error: 'float lerp\(float, float, float\)' conflicts with a previous declaration"
    r'|error: more than one instance of overloaded function "lerp" .*\n.*"std::lerp\('
    r"|error: declaration conflicts with target of using declaration.*\n.*\bfloat lerp\("
)
_COLOURS = r"\x1b\[[\d;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(\x07|\x1b\\)|\^\[\[[\d;]*[mK]|\ufeff"
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_INLINE_NAMESPACE = r"(?:::(?:\w+_NS|__\d))?"


def plain(output: str) -> str:
    """Without colours, and with straight quotes."""
    return re.sub(_COLOURS, "", output).translate(_QUOTES)


def names_in(output: str, pattern: str) -> list[str]:
    """The name in each match, once."""
    return sorted({next(filter(None, found.groups())) for found in re.finditer(pattern, output)})


def undeclared_by_host(names: str) -> str:
    """In the words of gcc and of clang."""
    return (
        rf"error: (?:'({names})' (?:was not declared|undeclared|does not name a type|has not been)"
        r"|(?:use of undeclared identifier|unknown type name|call to undeclared function"
        rf"|implicit declaration of function|there are no arguments to) '({names})')"
    )


def undeclared(names: str) -> str:
    return rf'error: identifier "({names})" is undefined(?! in device)|' + undeclared_by_host(names)


def no_member(owner: str, names: str = r"\w+") -> str:
    """Of a namespace or a class."""
    owner = f"(?:{owner}){_INLINE_NAMESPACE}"
    return (
        rf'error: (?:namespace|class|struct) "{owner}" has no (?:member|field) (?:class )?'
        rf'"({names})"'
        rf"|error: '({names})' (?:is not a member of|in namespace) '{owner}'"
        rf"|error: '(?:const )?(?:struct )?{owner}'.{{0,60}} has no member named '({names})'"
        rf"|error: no (?:member|type|template) named '({names})' in (?:namespace )?"
        rf"'(?:struct )?{owner}'"
        # As a base class, gcc names it only in the line that it quotes.
        rf"|error: expected (?:template|class)-name before .*\n.*\b{owner}::({names})\b"
    )


def no_header(names: str) -> str:
    return (
        rf"error: ({names}): No such file|error: '({names})' file not found"
        rf'|cannot open source file "({names})"'
    )
