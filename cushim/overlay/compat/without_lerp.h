/* Made by cushim. libstdc++'s header, but it leaves std::lerp in its namespace, as before C++20. */
#pragma GCC system_header
#if __cplusplus > 201703L && !defined(CUSHIM_WITHOUT_LERP)
#define CUSHIM_WITHOUT_LERP
#include <cmath>
extern "C++" namespace std {
void cushim_no_lerp();
}
#define lerp cushim_no_lerp
#include_next <math.h>
#undef lerp
#else
#include_next <math.h>
#endif
