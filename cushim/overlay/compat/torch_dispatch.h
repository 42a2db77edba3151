/* AT_DISPATCH_*(tensor.type(), ...) calls this. It includes nothing, so it can come first. */
#pragma once
#ifdef __cplusplus
namespace detail {
template <class Type> inline auto scalar_type(const Type &type) -> decltype(type.scalarType()) {
    return type.scalarType();
}
}
#endif
