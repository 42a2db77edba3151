// What a fetch through a restored texture reference costs beside one through a texture object.
// On a machine with a GPU: cushim run --adapt -- nvcc -O2 textures.cu -o textures && ./textures
#include <stdio.h>

#include <algorithm>

const int SIDE = 2048, FETCHES = 256, ROUNDS = 21;
texture<float, 2> reference;

template <bool IsOld> __global__ void blur(cudaTextureObject_t object, float *out) {
    float x = blockIdx.x * 256 + threadIdx.x, y = blockIdx.y, sum = 0;
    for (int step = 0; step < FETCHES; step++)
        sum += IsOld ? tex2D(reference, x + step, y) : tex2D<float>(object, x + step, y);
    out[int(y) * SIDE + int(x)] = sum;
}

template <bool IsOld> float milliseconds(cudaTextureObject_t object, float *out) {
    cudaEvent_t start, end;
    float time;
    cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
    blur<IsOld><<<dim3(SIDE / 256, SIDE), 256>>>(object, out);
    cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&time, start, end);
    return time;
}

int main() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}};
    cudaTextureObject_t object;
    float *out, ratios[ROUNDS];
    cudaMalloc(&out, SIDE * SIDE * sizeof(float));
    cudaMallocArray(&resource.res.array.array, &format, SIDE, SIDE);
    cudaCreateTextureObject(&object, &resource, &sampling, 0);
    cudaBindTextureToArray(reference, resource.res.array.array);
    for (float &ratio : ratios)
        ratio = milliseconds<true>(object, out) / milliseconds<false>(object, out);
    std::sort(ratios, ratios + ROUNDS);
    printf("A reference takes %.3f times as long as an object.\n", ratios[ROUNDS / 2]);
    return cudaGetLastError();
}
