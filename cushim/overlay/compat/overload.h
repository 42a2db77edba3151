/* A function's old form is an overload in C++. In C it has a name of its own, and a macro follows
 * that gives this name to the calls of a source which failed for it.
 */
#ifndef CUSHIM_OLD
#ifdef __cplusplus
#define CUSHIM_OLD(result, name) static inline result name
#define CUSHIM_DEFAULT(value) = value
#else
#define CUSHIM_OLD(result, name) static __inline__ result cushim_old_##name
#define CUSHIM_DEFAULT(value)
#endif
#endif
