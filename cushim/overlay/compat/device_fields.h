/* The fields that CUDA 13 took out of cudaDeviceProp.
 *
 * Any file may have filled the struct, so no value can be kept in it. edits.py turns each `x.field`
 * into `cushim_field(x).field`. For a cudaDeviceProp that asks the GPU which the struct describes,
 * and for any other type it is x itself. The result cannot be assigned to.
 */
#include <stdio.h>
#include <stdlib.h>

#define CUSHIM_MOST_GPUS 64
struct cushim_answer { int domain, bus, slot, value, is_known; };

static __inline__ int cushim_is_gpu(const struct cudaDeviceProp *all, int gpu) {
    int domain = -1, bus = -1, slot = -1;
    cudaDeviceGetAttribute(&domain, cudaDevAttrPciDomainId, gpu);
    cudaDeviceGetAttribute(&bus, cudaDevAttrPciBusId, gpu);
    cudaDeviceGetAttribute(&slot, cudaDevAttrPciDeviceId, gpu);
    return domain == all->pciDomainID && bus == all->pciBusID && slot == all->pciDeviceID;
}

/* Asking for a clock takes about a millisecond, and a program may read the field in a loop. */
static __inline__ int cushim_attribute(const struct cudaDeviceProp *all, enum cudaDeviceAttr which,
                                       struct cushim_answer *known) {
    int count = 0, value = 0, gpu;
    if (!all->multiProcessorCount) return 0; /* It was cleared, and never filled. */
    for (gpu = 0; gpu < CUSHIM_MOST_GPUS; gpu++)
        if (__atomic_load_n(&known[gpu].is_known, __ATOMIC_ACQUIRE) &&
            known[gpu].domain == all->pciDomainID && known[gpu].bus == all->pciBusID &&
            known[gpu].slot == all->pciDeviceID)
            return known[gpu].value;
    if (cudaGetDeviceCount(&count) != cudaSuccess || !count) return 0;
    for (gpu = 0; gpu < count; gpu++) {
        if (!cushim_is_gpu(all, gpu) || cudaDeviceGetAttribute(&value, which, gpu) != cudaSuccess)
            continue;
        if (gpu < CUSHIM_MOST_GPUS) {
            known[gpu].domain = all->pciDomainID, known[gpu].bus = all->pciBusID;
            known[gpu].slot = all->pciDeviceID, known[gpu].value = value;
            __atomic_store_n(&known[gpu].is_known, 1, __ATOMIC_RELEASE);
        }
        return value;
    }
    fputs("cushim: a field that CUDA 13 removed is read from the cudaDeviceProp of a GPU that this "
          "process cannot see; build with CUDA 12\n", stderr);
    abort();
}

#define CUSHIM_ASK(field, attribute, all) \
    static struct cushim_answer known[CUSHIM_MOST_GPUS]; \
    struct cushim_##field##_value answer = {cushim_attribute(all, attribute, known)}; \
    return answer

#ifndef __cplusplus
typedef int cushim_fields_for_c;
#define CUSHIM_FIELD(field, attribute) \
    struct cushim_##field##_value { const int field; }; \
    static __inline__ struct cushim_##field##_value cushim_##field(const void *all) { \
        CUSHIM_ASK(field, attribute, (const struct cudaDeviceProp *)all); \
    }
#else
typedef int cushim_fields_for_cxx;
#if __cplusplus >= 201103L
#define CUSHIM_ITSELF __host__ __device__ constexpr
#else
#define CUSHIM_ITSELF __host__ __device__ inline
#endif
#define CUSHIM_FIELD(field, attribute) \
    struct cushim_##field##_value { const int field; }; \
    template <class T> CUSHIM_ITSELF T &cushim_##field(T &other) { return other; } \
    template <class T> CUSHIM_ITSELF const T &cushim_##field(const T &other) { return other; } \
    inline cushim_##field##_value cushim_##field(const cudaDeviceProp &all) { \
        CUSHIM_ASK(field, attribute, &all); \
    } \
    inline cushim_##field##_value cushim_##field(cudaDeviceProp &all) { \
        return cushim_##field(static_cast<const cudaDeviceProp &>(all)); \
    }
#endif

CUSHIM_FIELD(clockRate, cudaDevAttrClockRate)
CUSHIM_FIELD(memoryClockRate, cudaDevAttrMemoryClockRate)
CUSHIM_FIELD(computeMode, cudaDevAttrComputeMode)
CUSHIM_FIELD(deviceOverlap, cudaDevAttrGpuOverlap)
CUSHIM_FIELD(kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout)
CUSHIM_FIELD(maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth)
CUSHIM_FIELD(singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio)
