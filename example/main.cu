#include <cstdio>

extern __device__ int square(int x);

__managed__ int answer;

__global__ void store_square(int x) { answer = square(x); }

int main() {
    store_square<<<1, 1>>>(7);
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess) error = cudaDeviceSynchronize();
    if (error != cudaSuccess) {
        std::printf("built, but cannot run here: %s\n", cudaGetErrorString(error));
        return 1;
    }
    std::puts(answer == 49 ? "ok" : "wrong");
    return answer != 49;
}
