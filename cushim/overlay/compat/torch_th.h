/* What extensions took from TH, said in ATen. */
#pragma once
#include <ATen/ATen.h>
#include <cfloat>
#include <cushim/torch_helpers.h>

namespace cushim {
inline bool is_transposed(char operation) { return operation != 'n' && operation != 'N'; }

/* A column-major matrix of BLAS, after its operation. */
template <class T>
at::Tensor matrix(const T *data, char operation, int64_t rows, int64_t columns, int64_t lead) {
    int64_t row_step = is_transposed(operation) ? lead : 1;
    int64_t column_step = is_transposed(operation) ? 1 : lead;
    return at::from_blob(const_cast<T *>(data), {rows, columns}, {row_step, column_step},
                         at::dtype<T>());
}
}

#define CUSHIM_TH_BLAS(Name, T) \
    inline void TH##Name##Blas_gemm(char of_a, char of_b, int64_t m, int64_t n, int64_t k, T alpha, \
                                    const T *a, int64_t lda, const T *b, int64_t ldb, T beta, T *c, \
                                    int64_t ldc) { \
        cushim::matrix(c, 'n', m, n, ldc).addmm_( \
            cushim::matrix(a, of_a, m, k, lda), cushim::matrix(b, of_b, k, n, ldb), beta, alpha); \
    } \
    inline void TH##Name##Blas_gemv(char of_a, int64_t m, int64_t n, T alpha, const T *a, \
                                    int64_t lda, const T *x, int64_t incx, T beta, T *y, \
                                    int64_t incy) { \
        int64_t rows = cushim::is_transposed(of_a) ? n : m, columns = m + n - rows; \
        cushim::matrix(y, 't', rows, 1, incy).select(1, 0).addmv_( \
            cushim::matrix(a, of_a, rows, columns, lda), \
            cushim::matrix(x, 't', columns, 1, incx).select(1, 0), beta, alpha); \
    }
CUSHIM_TH_BLAS(Float, float)
CUSHIM_TH_BLAS(Double, double)
