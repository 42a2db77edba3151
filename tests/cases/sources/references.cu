// Texture and surface references as old programs use them. `app NAME` prints what one form reads,
// and `app` lists the names. references.txt is what they print when CUDA 11.8 builds them.
#include <stdio.h>
#include <string.h>

#include <map>
#include <string>

#include "references.cuh"

static std::map<std::string, void (*)()> forms;
#define FORM(name) \
    void name(); \
    static bool has_##name = (forms[#name] = name); \
    void name()
// A kernel of eight threads, each of which stores one value.
#define KERNEL(name, value) \
    __global__ void read_##name(float *out) { \
        int i = threadIdx.x; \
        float x = i * 0.7f - 1.2f; \
        out[i] = (value) + 0 * x; \
    }
#define OK(call) printf("%s ", cudaGetErrorName(call))

template <class T> T *counting(int count, int first = 1, int step = 3) {
    T *host = new T[count], *memory;
    for (int i = 0; i < count; i++) host[i] = T(first + i * step);
    cudaMalloc(&memory, count * sizeof(T));
    cudaMemcpy(memory, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return memory;
}

template <class T> cudaArray_t array_of(int width, int height, int depth, int flags = 0) {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    cudaArray_t array;
    cudaMalloc3DArray(&array, &format, make_cudaExtent(width, height, depth), flags);
    cudaMemcpy3DParms copy = {0};
    copy.extent = make_cudaExtent(width, height ? height : 1, depth ? depth : 1);
    copy.srcPtr = make_cudaPitchedPtr(counting<T>(4096), width * sizeof(T), width, copy.extent.height);
    copy.dstArray = array, copy.kind = cudaMemcpyDeviceToDevice;
    cudaMemcpy3D(&copy);
    return array;
}

void print(float *out, int count = 8) {
    float got[64];
    OK(cudaDeviceSynchronize());
    cudaMemcpy(got, out, count * sizeof(float), cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; i++) printf("%.6g ", got[i]);
}

void show(void (*kernel)(float *)) {
    float *out = counting<float>(8);
    kernel<<<1, 8>>>(out);
    print(out);
}

texture<float> row;
KERNEL(row, tex1Dfetch(row, i))
FORM(linear) { OK(cudaBindTexture(0, row, counting<float>(8), 32)), show(read_row); }
FORM(past_the_end) { cudaBindTexture(0, row, counting<float>(8), 20), show(read_row); }
FORM(without_size) { OK(cudaBindTexture(NULL, row, counting<float>(8))), show(read_row); }
FORM(with_offset) {
    size_t offset, again;
    OK(cudaBindTexture(&offset, row, counting<float>(64) + 3, 64));
    cudaGetTextureAlignmentOffset(&again, row);
    printf("%d %d ", int(offset), int(again)), show(read_row);
}
FORM(unaligned) { OK(cudaBindTexture(0, row, counting<float>(64) + 3, 64)); }
FORM(by_pointer) {
    const textureReference *pointer;
    OK(cudaGetTextureReference(&pointer, &row));
    OK(cudaBindTexture(0, pointer, counting<float>(8), &pointer->channelDesc, 32));
    show(read_row), OK(cudaUnbindTexture(pointer));
}
FORM(after_a_reset) {
    cudaBindTexture(0, row, counting<float>(8), 32), show(read_row), cudaDeviceReset();
    OK(cudaBindTexture(0, row, counting<float>(8, 50), 32)), show(read_row);
}

__global__ void read_slowly(float *out) {
    for (long long start = clock64(); clock64() - start < 20000000;) {}
    *out = tex1Dfetch(row, 0);
}
FORM(rebound_on_streams) {
    float *out = counting<float>(8), *inputs[4];
    for (int i = 0; i < 4; i++) inputs[i] = counting<float>(8, 10 * i);
    for (int i = 0; i < 4; i++) {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaBindTexture(0, row, inputs[i], 32);
        read_slowly<<<1, 1, 0, stream>>>(out + i);
        cudaUnbindTexture(row);
    }
    print(out, 4);
}

__device__ float twice(texture<float> source, int i) { return 2 * tex1Dfetch(source, i); }
texture<float, 1> left, right;
KERNEL(passed, twice(i & 1 ? left : right, i))
FORM(as_an_argument) {
    cudaBindTexture(0, left, counting<float>(8), 32), cudaBindTexture(0, right, counting<float>(8, 90));
    show(read_passed);
}

texture<int2, 1, cudaReadModeElementType> doubles;
__device__ double fetch_double(int i) {
    int2 halves = tex1Dfetch(doubles, i);
    return __hiloint2double(halves.y, halves.x);
}
KERNEL(doubles, fetch_double(i))
FORM(double_as_int2) { cudaBindTexture(0, doubles, counting<double>(8), 64), show(read_doubles); }

static texture<float4, cudaTextureType1D> quads;
KERNEL(quads, tex1Dfetch(quads, i).z)
FORM(four_floats) { cudaBindTexture(0, quads, counting<float>(32), 128), show(read_quads); }

texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes;
KERNEL(bytes, tex1Dfetch(bytes, i))
FORM(normalized_bytes) { cudaBindTexture(0, bytes, counting<char>(8, 1, 30), 8), show(read_bytes); }

texture<short2, 1, cudaReadModeNormalizedFloat> pairs;
KERNEL(pairs, tex1Dfetch(pairs, i).y)
FORM(normalized_shorts) { cudaBindTexture(0, pairs, counting<short>(16, -9000, 999)), show(read_pairs); }

texture<float, 1> halves;
KERNEL(halves, tex1Dfetch(halves, i))
FORM(half_floats) {
    OK(cudaBindTexture(0, halves, counting<short>(8, 15360, 99), cudaCreateChannelDescHalf(), 16));
    show(read_halves);
}

namespace inner {
typedef texture<unsigned, 1> words_type;
words_type words;
struct Holder { int texture; };
}
KERNEL(words, tex1Dfetch(inner::words, i))
FORM(typedef_in_a_namespace) {
    inner::Holder holder = {32};
    cudaBindTexture(0, inner::words, counting<unsigned>(8), holder.texture), show(read_words);
}

KERNEL(header, from_the_header(i))
FORM(in_a_header) { cudaBindTexture(0, header_texture, counting<int>(8), 32), show(read_header); }

texture<float, 1> line;
KERNEL(line, tex1D(line, x))
FORM(array_1d) { OK(cudaBindTextureToArray(line, array_of<float>(4, 0, 0))), show(read_line); }
FORM(border) {
    line.addressMode[0] = cudaAddressModeBorder;
    cudaBindTextureToArray(line, array_of<float>(3, 0, 0)), show(read_line);
}
FORM(wrapped) {
    line.normalized = true, line.addressMode[0] = cudaAddressModeWrap;
    cudaBindTextureToArray(line, array_of<float>(7, 0, 0)), show(read_line);
}
FORM(set_after_the_bind) {
    cudaBindTextureToArray(line, array_of<float>(4, 0, 0)), show(read_line);
    line.filterMode = cudaFilterModeLinear, show(read_line);
}
FORM(set_after_a_free) {
    cudaArray_t first = array_of<float>(4, 0, 0);
    cudaBindTextureToArray(line, first), show(read_line), cudaFreeArray(first);
    line.filterMode = cudaFilterModeLinear;
    cudaBindTextureToArray(line, array_of<float>(3, 0, 0)), show(read_line);
}

texture<float, 1, cudaReadModeElementType> mirrored(1, cudaFilterModeLinear, cudaAddressModeMirror);
KERNEL(mirrored, tex1D(mirrored, x))
FORM(constructor) { cudaBindTextureToArray(mirrored, array_of<float>(5, 0, 0)), show(read_mirrored); }

texture<float, 2> plane;
KERNEL(plane, tex2D(plane, x, 0.5f * i))
FORM(array_2d) { cudaBindTextureToArray(plane, array_of<float>(4, 4, 0)), show(read_plane); }
FORM(pitched) {
    OK(cudaBindTexture2D(0, plane, counting<float>(512), 4, 4, 512)), show(read_plane);
}
FORM(pitched_and_filtered) {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    plane.filterMode = cudaFilterModeLinear;
    OK(cudaBindTexture2D(0, &plane, counting<float>(512), &format, 4, 4, 512)), show(read_plane);
}
KERNEL(gather, tex2Dgather(plane, x + 1, 1.5f).y)
FORM(gather) {
    cudaBindTextureToArray(plane, array_of<float>(4, 4, 0, cudaArrayTextureGather));
    show(read_gather);
}
KERNEL(level, tex2DLod(plane, 0.1f * i, 0.3f, 0.0f))
FORM(mipmapped) {
    cudaMipmappedArray_t levels;
    cudaArray_t first;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaMallocMipmappedArray(&levels, &format, make_cudaExtent(4, 4, 0), 1);
    cudaGetMipmappedArrayLevel(&first, levels, 0);
    cudaMemcpy2DToArray(first, 0, 0, counting<float>(16), 16, 16, 4, cudaMemcpyDeviceToDevice);
    plane.normalized = 1;
    OK(cudaBindTextureToMipmappedArray(plane, levels)), show(read_level);
}

texture<unsigned char, 3, cudaReadModeNormalizedFloat> volume;
KERNEL(volume, tex3D(volume, x, 1.3f, 0.4f * i))
FORM(array_3d) {
    volume.filterMode = cudaFilterModeLinear;
    cudaBindTextureToArray(volume, array_of<unsigned char>(4, 4, 4)), show(read_volume);
}

texture<float, cudaTextureType1DLayered> lines;
KERNEL(lines, tex1DLayered(lines, x, i % 3))
FORM(layered_1d) {
    cudaBindTextureToArray(lines, array_of<float>(4, 0, 3, cudaArrayLayered)), show(read_lines);
}

texture<int, cudaTextureType2DLayered> planes;
KERNEL(planes, tex2DLayered(planes, x, 1.0f, i % 3))
FORM(layered_2d) {
    cudaBindTextureToArray(planes, array_of<int>(4, 4, 3, cudaArrayLayered)), show(read_planes);
}

texture<float, cudaTextureTypeCubemap> cube;
KERNEL(cube, texCubemap(cube, x, 0.5f, -0.9f))
FORM(cubemap) {
    cudaBindTextureToArray(cube, array_of<float>(4, 4, 6, cudaArrayCubemap)), show(read_cube);
}

surface<void, 2> sheet;
KERNEL(sheet, surf2Dread<float>(sheet, 4 * (i % 4), i / 4))
__global__ void negate() {
    float value;
    surf2Dread(&value, sheet, 4 * threadIdx.x, 1);
    surf2Dwrite(-value, sheet, 4 * threadIdx.x, 1, cudaBoundaryModeTrap);
}
FORM(surface_2d) {
    cudaArray_t array = array_of<float>(4, 4, 0, cudaArraySurfaceLoadStore);
    OK(cudaBindSurfaceToArray(sheet, array));
    negate<<<dim3(1), 4>>>();
    show(read_sheet), cudaBindTextureToArray(plane, array), show(read_plane);
}

surface<void, cudaSurfaceType3D> block;
KERNEL(block, surf3Dread<int>(block, 4 * i, 1, 2, cudaBoundaryModeClamp))
FORM(surface_3d) {
    cudaBindSurfaceToArray(block, array_of<int>(4, 4, 4, cudaArraySurfaceLoadStore));
    show(read_block);
}

int main(int count, char **words) {
    if (count > 1) return forms[words[1]](), OK(cudaGetLastError()), puts("") < 0;
    for (auto &form : forms) puts(form.first.c_str());
}
