/* What extensions took from THC, said in ATen and c10.
 *
 * Its functions are macros that drop the state, since `extern THCState *state` has no definition now.
 */
#pragma once
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <cushim/torch_th.h>

struct THCState;

namespace cushim {
inline THCState *started_cuda() { return at::empty({0}, at::kCUDA), nullptr; }

inline cublasOperation_t operation(char letter) {
    return is_transposed(letter) ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* THC let a matrix of one row or column have any leading dimension. */
inline int64_t lead(char letter, int64_t rows, int64_t columns, int64_t given) {
    int64_t stored_rows = is_transposed(letter) ? columns : rows;
    return rows + columns - stored_rows <= 1 ? std::max<int64_t>(stored_rows, 1) : given;
}

template <class T, class Function, class Input, class Output, class... Count>
void gemm(Function multiply, char of_a, char of_b, int64_t m, int64_t n, int64_t k, T alpha, Input a,
          int64_t lda, Input b, int64_t ldb, T beta, Output c, int64_t ldc, Count... count) {
    TORCH_CUDABLAS_CHECK(multiply(
        at::cuda::getCurrentCUDABlasHandle(), operation(of_a), operation(of_b), m, n, k, &alpha, a,
        lead(of_a, m, k, lda), b, lead(of_b, k, n, ldb), &beta, c, lead('n', m, n, ldc), count...));
}

template <class T, class Function>
void gemv(Function multiply, char of_a, int64_t m, int64_t n, T alpha, const T *a, int64_t lda,
          const T *x, int64_t incx, T beta, T *y, int64_t incy) {
    TORCH_CUDABLAS_CHECK(multiply(at::cuda::getCurrentCUDABlasHandle(), operation(of_a), m, n,
                                  &alpha, a, lead('n', m, n, lda), x, incx, &beta, y, incy));
}
}

/* It follows `at::globalContext().`, and once gave the state. */
#define lazyInitCUDA() hasCUDA() ? cushim::started_cuda() : nullptr
#define THCState_getCurrentStream(state) (at::cuda::getCurrentCUDAStream().stream())
#define THCudaMalloc(state, size) \
    (cushim::started_cuda(), c10::cuda::CUDACachingAllocator::raw_alloc(size))
#define THCudaFree(state, memory) c10::cuda::CUDACachingAllocator::raw_delete(memory)
#define THCublasCheck(call) TORCH_CUDABLAS_CHECK(call)
#define CUSHIM_GEMM(T, function, stars, ...) \
    cushim::gemm<T, decltype(&function), const T stars, T stars>(function, __VA_ARGS__)
#define THCudaBlas_Sgemm(state, ...) CUSHIM_GEMM(float, cublasSgemm, *, __VA_ARGS__)
#define THCudaBlas_Dgemm(state, ...) CUSHIM_GEMM(double, cublasDgemm, *, __VA_ARGS__)
#define THCudaBlas_SgemmBatched(state, ...) CUSHIM_GEMM(float, cublasSgemmBatched, **, __VA_ARGS__)
#define THCudaBlas_DgemmBatched(state, ...) CUSHIM_GEMM(double, cublasDgemmBatched, **, __VA_ARGS__)
#define THCudaBlas_Sgemv(state, ...) cushim::gemv<float>(cublasSgemv, __VA_ARGS__)
#define THCudaBlas_Dgemv(state, ...) cushim::gemv<double>(cublasDgemv, __VA_ARGS__)
