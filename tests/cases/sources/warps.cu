// Warp functions without _sync, also in inline PTX, and a sum that relies on a warp moving in step.
#include <stdio.h>

__global__ void sums(int *out) {
    __shared__ int shared[64];
    volatile int *parts = shared;
    int lane = threadIdx.x;
    parts[lane] = lane, parts[lane + 32] = 0;
    for (int step = 16; step; step /= 2)
        if (lane < step) parts[lane] += parts[lane + step];
    int total = parts[0], neighbour = lane ^ 1, odd = 0xaaaaaaaa, any = 1;
#ifndef ONLY_VOLATILE
    total = lane;
    for (int step = 16; step; step /= 2) total += __shfl_xor(total, step);
    asm("shfl.bfly.b32 %0, %1, 1, 31;" : "=r"(neighbour) : "r"(lane));
    odd = __ballot(lane & 1), any = __any(lane == 7) && !__all(lane);
#endif
    if (lane == 0) *out = parts[0] == 496 && total == 496 && neighbour == 1 && odd == 0xaaaaaaaa && any;
}

int main() {
    int *out, is_right = 0;
    cudaMalloc(&out, sizeof is_right);
    sums<<<1, 32>>>(out);
    cudaMemcpy(&is_right, out, sizeof is_right, cudaMemcpyDeviceToHost);
    puts(is_right ? "ok" : "wrong");
    return !is_right;
}
