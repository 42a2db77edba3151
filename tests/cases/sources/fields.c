/* Reads each removed field of a cudaDeviceProp that another file filled. It is C, C++ and CUDA. */
#include <cuda_runtime_api.h>
#include <stdio.h>

struct summary { int clockRate, computeMode; };
#ifdef __cplusplus
extern "C"
#endif
void describe(struct cudaDeviceProp *gpu);

static int differs(int value, enum cudaDeviceAttr which) {
    int wanted = -1;
    cudaDeviceGetAttribute(&wanted, which, 0);
    return value != wanted;
}

int main(void) {
    struct cudaDeviceProp gpus[2], *gpu = &gpus[1];
    struct summary own = {.clockRate = 1, .computeMode = 2};
    int clockRate, bad;
    char printed[32], wanted[32];
    describe(gpu);
    clockRate = own.clockRate = gpus[1].clockRate;
    sprintf(printed, "gpu.clockRate %d", (*gpu).clockRate);
    sprintf(wanted, "gpu." "clockRate %d", clockRate);
    bad = __builtin_strcmp(printed, wanted) || !clockRate || own.computeMode != 2;
    bad |= differs(own.clockRate, cudaDevAttrClockRate);
    bad |= differs((int)(double)gpu->memoryClockRate, cudaDevAttrMemoryClockRate);
    bad |= differs(gpu->computeMode, cudaDevAttrComputeMode);
    bad |= differs((gpus + 1)->deviceOverlap, cudaDevAttrGpuOverlap);
    bad |= differs(gpu->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout);
    bad |= differs(gpu->maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth);
    bad |= differs(gpu->singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio);
    puts(bad ? "wrong" : "ok");
    return bad;
}
