// An extension as it was written for PyTorch 1.0. old_torch.py builds it, and checks it on a GPU.
#include <torch/extension.h>
#include <THC/THC.h>

extern THCState *state;
THCState *own_state = at::globalContext().lazyInitCUDA();

template <class T> __global__ void twice(const T *in, T *out, long count) {
    long i = blockIdx.x * 64L + threadIdx.x;
    if (i < count) out[i] = 2 * in[i];
}

at::Tensor doubled(at::Tensor x) {
    AT_CHECK(x.is_cuda(), "not on the GPU");
    CHECK_EQ(x.dim(), 1);
    THArgCheck(x.numel() > 0, 1, "%d items", int(x.numel()));
    at::Tensor out = at::empty_like(x);
    void *between = THCudaMalloc(state, x.nbytes());
    cudaStream_t stream = THCState_getCurrentStream(state);
    AT_DISPATCH_FLOATING_TYPES(x.type(), "twice", [&] {
        twice<<<THCCeilDiv(x.numel(), 64L), 64, 0, stream>>>(x.data_ptr<scalar_t>(), (scalar_t *)between, x.numel());
    });
    THCudaCheck(cudaMemcpyAsync(out.data_ptr(), between, x.nbytes(), cudaMemcpyDefault, stream));
    THCudaFree(state, between);
    return out;
}

// c = 2 a b^T + 3 c, and y = 2 a x + 3 y. BLAS sees each matrix transposed.
#define PRODUCTS(T, gemm, gemv, ...) \
    gemm(__VA_ARGS__ 't', 'n', b.size(0), a.size(0), a.size(1), 2, b.data_ptr<T>(), b.size(1), \
         a.data_ptr<T>(), a.size(1), 3, c.data_ptr<T>(), c.size(1)); \
    gemv(__VA_ARGS__ 't', a.size(1), a.size(0), 2, a.data_ptr<T>(), a.size(1), x.data_ptr<T>(), 1, 3, \
         y.data_ptr<T>(), 1)
#define SGEMM(...) THCudaBlas_Sgemm(state, __VA_ARGS__)
#define SGEMV(...) THCudaBlas_Sgemv(state, __VA_ARGS__)
#define DGEMM(...) THCudaBlas_Dgemm(state, __VA_ARGS__)
#define DGEMV(...) THCudaBlas_Dgemv(state, __VA_ARGS__)

void products(at::Tensor a, at::Tensor b, at::Tensor c, at::Tensor x, at::Tensor y) {
    bool is_float = a.scalar_type() == at::kFloat;
    if (a.is_cuda() && is_float) { PRODUCTS(float, SGEMM, SGEMV); }
    else if (a.is_cuda()) { PRODUCTS(double, DGEMM, DGEMV); }
    else if (is_float) { PRODUCTS(float, THFloatBlas_gemm, THFloatBlas_gemv); }
    else { PRODUCTS(double, THDoubleBlas_gemm, THDoubleBlas_gemv); }
}

// Each tensor holds the addresses of square matrices.
void batched(at::Tensor a, at::Tensor b, at::Tensor c, int n, bool is_float) {
    if (is_float)
        THCudaBlas_SgemmBatched(state, 'n', 'n', n, n, n, 1, (const float **)b.data_ptr(), n,
                                (const float **)a.data_ptr(), n, 0, (float **)c.data_ptr(), n, a.numel());
    else
        THCudaBlas_DgemmBatched(state, 'n', 'n', n, n, n, 1, (const double **)b.data_ptr(), n,
                                (const double **)a.data_ptr(), n, 0, (double **)c.data_ptr(), n, a.numel());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
    module.def("doubled", doubled).def("products", products).def("batched", batched);
}
