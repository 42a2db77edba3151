/* The operators that CUB had until CUDA 13. A source may have its own for some of them. */
#include <cuda/std/functional>
#include <cuda/std/type_traits>

#define CUSHIM_OPERATOR(name, result) \
    struct name { \
        template <class A, class B> __host__ __device__ \
        typename ::cuda::std::common_type<A, B>::type operator()(A &&a, B &&b) const { \
            return result; \
        } \
    };

namespace cub {
#ifdef CUSHIM_OLD_Sum
using Sum = ::cuda::std::plus<>;
#endif
#ifdef CUSHIM_OLD_Difference
using Difference = ::cuda::std::minus<>;
#endif
#ifdef CUSHIM_OLD_Division
using Division = ::cuda::std::divides<>;
#endif
#ifdef CUSHIM_OLD_Equality
using Equality = ::cuda::std::equal_to<>;
#endif
#ifdef CUSHIM_OLD_Inequality
using Inequality = ::cuda::std::not_equal_to<>;
#endif
/* cuda::maximum and cuda::minimum would treat a NaN otherwise. */
#ifdef CUSHIM_OLD_Max
CUSHIM_OPERATOR(Max, b > a ? b : a)
#endif
#ifdef CUSHIM_OLD_Min
CUSHIM_OPERATOR(Min, b < a ? b : a)
#endif
}
