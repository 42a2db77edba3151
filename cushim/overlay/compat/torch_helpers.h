/* The small helpers of TH and THC, which PyTorch 1.11 removed. This includes nothing of PyTorch. */
#pragma once
#ifdef __cplusplus
#include <cstdio>

#ifdef __CUDACC__
#define CUSHIM_ANYWHERE __host__ __device__
#else
#define CUSHIM_ANYWHERE
#endif
#ifdef CUSHIM_OLD_THCCeilDiv
template <class T> CUSHIM_ANYWHERE inline T THCCeilDiv(T a, T b) { return (a + b - 1) / b; }
#endif
#ifdef CUSHIM_OLD_THCRoundUp
template <class T> CUSHIM_ANYWHERE inline T THCRoundUp(T a, T b) { return (a + b - 1) / b * b; }
#endif

/* Their messages are formats for printf. */
#define CUSHIM_CHECK(holds, ...) \
    do { \
        if (!(holds)) { \
            char cushim_message[2048]; \
            std::snprintf(cushim_message, sizeof cushim_message, __VA_ARGS__); \
            TORCH_CHECK(false, cushim_message); \
        } \
    } while (0)
#define THError(...) CUSHIM_CHECK(false, __VA_ARGS__)
#define THArgCheck(holds, position, ...) CUSHIM_CHECK(holds, __VA_ARGS__)
#define THAssertMsg(holds, ...) CUSHIM_CHECK(holds, __VA_ARGS__)
#define THAssert(holds) CUSHIM_CHECK(holds, "Assertion `%s' failed", #holds)
#define THCudaCheck(call) \
    do { \
        cudaError_t cushim_error = (call); \
        TORCH_CHECK(!cushim_error, "CUDA error: ", cudaGetErrorString(cushim_error)); \
    } while (0)
#endif
