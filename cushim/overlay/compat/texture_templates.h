/* The C++ side of texture and surface references. See texture_references.h. */
#include <channel_descriptor.h>

#define CUSHIM_TEXTURE template <class T, int Type, cudaTextureReadMode Mode>
#define CUSHIM_REFERENCE const texture<T, Type, Mode> &reference

template <class T, int Type = cudaTextureType1D, cudaTextureReadMode Mode = cudaReadModeElementType>
struct texture : textureReference {
    /* A variable in constant memory may have only an empty constructor. */
    __host__ __device__ texture() {}
    texture(int is_normalized, cudaTextureFilterMode filter = cudaFilterModePoint,
            cudaTextureAddressMode address = cudaAddressModeClamp,
            cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
        cushim_start(is_normalized, filter, address, format);
        cushim_serve = 0;
    }
    int cushim_start(int is_normalized = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
                     cudaTextureAddressMode address = cudaAddressModeClamp,
                     cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
        memset(static_cast<textureReference *>(this), 0, sizeof(textureReference));
        normalized = is_normalized, filterMode = filter, channelDesc = format;
        addressMode[0] = addressMode[1] = addressMode[2] = address;
        cushim_serve = cushim::serve_as<Mode>;
        return 0;
    }
};

template <class T, int Type = cudaSurfaceType1D> struct surface : surfaceReference {
    __host__ __device__ operator cudaSurfaceObject_t() const { return cushim_object; }
    int cushim_start() { return 0; }
    int cushim_start(cudaChannelFormatDesc format) { return channelDesc = format, 0; }
};

CUSHIM_TEXTURE cudaError_t cudaBindTexture(size_t *offset, CUSHIM_REFERENCE, const void *memory,
                                           const cudaChannelFormatDesc &format,
                                           size_t size = UINT_MAX) {
    return cudaBindTexture(offset, &reference, memory, &format, size);
}
CUSHIM_TEXTURE cudaError_t cudaBindTexture(size_t *offset, CUSHIM_REFERENCE, const void *memory,
                                           size_t size = UINT_MAX) {
    return cudaBindTexture(offset, &reference, memory, &reference.channelDesc, size);
}
CUSHIM_TEXTURE cudaError_t cudaBindTexture2D(size_t *offset, CUSHIM_REFERENCE, const void *memory,
                                             const cudaChannelFormatDesc &format, size_t width,
                                             size_t height, size_t pitch) {
    return cudaBindTexture2D(offset, &reference, memory, &format, width, height, pitch);
}
CUSHIM_TEXTURE cudaError_t cudaBindTexture2D(size_t *offset, CUSHIM_REFERENCE, const void *memory,
                                             size_t width, size_t height, size_t pitch) {
    return cudaBindTexture2D(offset, reference, memory, reference.channelDesc, width, height, pitch);
}
CUSHIM_TEXTURE cudaError_t cudaBindTextureToArray(
    CUSHIM_REFERENCE, cudaArray_const_t array,
    const cudaChannelFormatDesc &format = cudaChannelFormatDesc()) {
    return cudaBindTextureToArray(&reference, array, &format);
}
CUSHIM_TEXTURE cudaError_t cudaBindTextureToMipmappedArray(
    CUSHIM_REFERENCE, cudaMipmappedArray_const_t array,
    const cudaChannelFormatDesc &format = cudaChannelFormatDesc()) {
    return cudaBindTextureToMipmappedArray(&reference, array, &format);
}
CUSHIM_TEXTURE cudaError_t cudaUnbindTexture(CUSHIM_REFERENCE) {
    return cudaUnbindTexture(&reference);
}
CUSHIM_TEXTURE cudaError_t cudaGetTextureAlignmentOffset(size_t *offset, CUSHIM_REFERENCE) {
    return cudaGetTextureAlignmentOffset(offset, &reference);
}
template <class T, int Type>
cudaError_t cudaBindSurfaceToArray(const surface<T, Type> &reference, cudaArray_const_t array,
                                   const cudaChannelFormatDesc &format = cudaChannelFormatDesc()) {
    return cudaBindSurfaceToArray(&reference, array, &format);
}

#ifdef __CUDACC__
typedef int cushim_textures_for_cuda;
/* nvcc warns when the host reads or writes its own copy of a variable in constant memory. */
#pragma nv_diag_suppress 20091, 20092, 20044

namespace cushim {
/* What a fetch gives, and what a gather does. */
template <class T, cudaTextureReadMode Mode> struct texel { typedef T type; };
template <class T, cudaTextureReadMode Mode> struct gathered { typedef float4 type; };
#define CUSHIM_GATHERS(T, name) \
    template <> struct gathered<T, cudaReadModeElementType> { typedef name##4 type; };
#define CUSHIM_NORMALIZES(T, result) \
    template <> struct texel<T, cudaReadModeNormalizedFloat> { typedef result type; };
#define CUSHIM_WIDE(T, name) \
    CUSHIM_GATHERS(T, name) CUSHIM_GATHERS(name##1, name) CUSHIM_GATHERS(name##2, name) \
    CUSHIM_GATHERS(name##4, name)
#define CUSHIM_NARROW(T, name) \
    CUSHIM_WIDE(T, name) CUSHIM_NORMALIZES(T, float) CUSHIM_NORMALIZES(name##1, float1) \
    CUSHIM_NORMALIZES(name##2, float2) CUSHIM_NORMALIZES(name##4, float4)
CUSHIM_GATHERS(signed char, char) CUSHIM_NORMALIZES(signed char, float)
CUSHIM_NARROW(char, char) CUSHIM_NARROW(unsigned char, uchar)
CUSHIM_NARROW(short, short) CUSHIM_NARROW(unsigned short, ushort)
CUSHIM_WIDE(int, int) CUSHIM_WIDE(unsigned, uint)
}

#define CUSHIM_LIST(...) __VA_ARGS__
#define CUSHIM_READ(result, name, parameters, arguments) \
    CUSHIM_TEXTURE static __device__ __forceinline__ typename cushim::result<T, Mode>::type name( \
        CUSHIM_REFERENCE, CUSHIM_LIST parameters) { \
        typename cushim::result<T, Mode>::type value; \
        name(&value, reference.cushim_object, CUSHIM_LIST arguments); \
        return value; \
    }
#define CUSHIM_FETCH(name, Gradient, parameters, arguments) \
    CUSHIM_READ(texel, name, parameters, arguments) \
    CUSHIM_READ(texel, name##Lod, (CUSHIM_LIST parameters, float level), \
                (CUSHIM_LIST arguments, level)) \
    CUSHIM_READ(texel, name##Grad, (CUSHIM_LIST parameters, Gradient by_x, Gradient by_y), \
                (CUSHIM_LIST arguments, by_x, by_y))
CUSHIM_READ(texel, tex1Dfetch, (int x), (x))
CUSHIM_READ(gathered, tex2Dgather, (float x, float y, int channel = 0), (x, y, channel))
CUSHIM_FETCH(tex1D, float, (float x), (x))
CUSHIM_FETCH(tex2D, float2, (float x, float y), (x, y))
CUSHIM_FETCH(tex3D, float4, (float x, float y, float z), (x, y, z))
CUSHIM_FETCH(tex1DLayered, float, (float x, int layer), (x, layer))
CUSHIM_FETCH(tex2DLayered, float2, (float x, float y, int layer), (x, y, layer))
CUSHIM_FETCH(texCubemap, float4, (float x, float y, float z), (x, y, z))
CUSHIM_FETCH(texCubemapLayered, float4, (float x, float y, float z, int layer), (x, y, z, layer))
#endif
