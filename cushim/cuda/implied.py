"""The header that declares a name, for names that older toolkits and libraries brought along."""

from __future__ import annotations

from cushim.cuda.error_patterns import names_in, no_member, undeclared

_INTEGERS = r"u?int(?:_least|_fast)?(?:8|16|32|64)_t|u?int(?:ptr|max)_t"
_FLOATS = r"(?:FLT|DBL|LDBL)_(?:MAX|MIN|EPSILON|DIG|MANT_DIG|RADIX|M(?:AX|IN)_(?:10_)?EXP)"
# For each namespace, of which "" is the global one: each header, and a pattern for its names.
HEADERS = {
    "": {
        "stdint.h": rf"{_INTEGERS}|U?INT(?:8|16|32|64)_M(?:AX|IN)|SIZE_MAX",
        "float.h": _FLOATS,
        "limits.h": r"U?(?:INT|LONG|LLONG|SHRT|CHAR)_M(?:AX|IN)|CHAR_BIT",
        "assert.h": "assert",
        "stdio.h": r"f?printf|s?n?printf|stderr|stdout",
        "string.h": r"memcpy|memset|memcmp|strlen|strcmp|strn?cpy",
    },
    "std": {
        "cstdint": _INTEGERS,
        "limits": "numeric_limits",
        "stdexcept": r"(?:runtime|logic|length)_error|invalid_argument|out_of_range",
        "iostream": "cout|cerr|endl",
        "algorithm": r"sort|fill|fill_n|copy_n|find_if|m(?:in|ax)_element|(?:all|any|none)_of",
        "memory": r"(?:unique|shared)_ptr|make_(?:unique|shared)",
        "functional": "function",
        **{name: name for name in ("array", "vector", "tuple", "optional", "string", "chrono")},
    },
    "thrust": {
        f"thrust/{header}.h": names
        for header, names in {
            "execution_policy": "device|host|seq",
            "sort": r"(?:stable_)?sort(?:_by_key)?|is_sorted",
            "unique": r"unique(?:_by_key|_copy)?",
            "reduce": r"reduce(?:_by_key)?",
            "count": r"count(?:_if)?",
            "copy": r"copy(?:_if|_n)?",
            "fill": r"fill(?:_n)?",
            "remove": r"remove(?:_copy)?(?:_if)?",
            "tuple": r"(?:make_)?tuple|get|tie",
            "pair": r"(?:make_)?pair",
            "scan": r"(?:in|ex)clusive_scan(?:_by_key)?",
            "extrema": r"m(?:in|ax|inmax)_element|min|max",
            "binary_search": r"(?:lower|upper)_bound|binary_search",
            "functional": r"plus|minus|multiplies|m(?:ax|in)imum|less|greater|equal_to",
            "device_ptr": r"device_ptr|device_pointer_cast",
            "for_each": r"for_each(?:_n)?",
            **{name: name for name in ("distance", "advance", "sequence", "transform", "gather")},
            **{name: name for name in ("scatter", "transform_reduce", "inner_product", "swap")},
            **{name: name for name in ("device_vector", "host_vector", "reverse", "tabulate")},
            **{
                f"iterator/{name}_iterator": f"(?:make_)?{name}_iterator"
                for name in ("counting", "constant", "transform", "zip", "permutation", "discard")
            },
            "iterator/reverse_iterator": "(?:make_)?reverse_iterator",
        }.items()
    },
}


def lacking(output: str) -> dict[str, list[str]]:
    """Each header whose names a compiler's output misses, with those names."""
    found: dict[str, list[str]] = {}
    for space, headers in HEADERS.items():
        for header, names in headers.items():
            missed = names_in(output, no_member(space, names) if space else undeclared(names))
            if missed:
                found[header] = [f"{space}::{name}".lstrip(":") for name in missed]
    return found
