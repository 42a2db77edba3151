/* Texture and surface references, which CUDA 12 removed, made of texture and surface objects.
 *
 * edits.py puts each reference into constant memory. The device's copy holds only the object, and
 * the host's holds the settings. A kernel must see the binding of its launch, so a new object takes
 * the place of the old only once the device is idle. The settings may change between a bind and a
 * launch, so edits.py also has each launch look at them.
 */
#include <cuda_runtime_api.h>
#include <limits.h>
#include <string.h>

#ifndef cudaTextureType1D
#define cudaTextureType1D 0x01
#define cudaTextureType2D 0x02
#define cudaTextureType3D 0x03
#define cudaTextureTypeCubemap 0x0C
#define cudaTextureType1DLayered 0xF1
#define cudaTextureType2DLayered 0xF2
#define cudaTextureTypeCubemapLayered 0xFC
#endif
#ifndef cudaSurfaceType1D
#define cudaSurfaceType1D 0x01
#define cudaSurfaceType2D 0x02
#define cudaSurfaceType3D 0x03
#define cudaSurfaceTypeCubemap 0x0C
#define cudaSurfaceType1DLayered 0xF1
#define cudaSurfaceType2DLayered 0xF2
#define cudaSurfaceTypeCubemapLayered 0xFC
#endif

/* What a call asks of a reference. Only C++ can serve it, so C goes through `cushim_serve`. */
struct cushim_request {
    enum { CUSHIM_BIND, CUSHIM_UNBIND, CUSHIM_OFFSET } what;
    size_t *offset;
    struct cudaResourceDesc resource;
};

struct textureReference {
    cudaTextureObject_t cushim_object;
    int normalized;
    enum cudaTextureFilterMode filterMode;
    enum cudaTextureAddressMode addressMode[3];
    struct cudaChannelFormatDesc channelDesc;
    int sRGB;
    unsigned int maxAnisotropy;
    enum cudaTextureFilterMode mipmapFilterMode;
    float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
    int disableTrilinearOptimization;
    cudaError_t (*cushim_serve)(const void *, struct cushim_request);
};

struct surfaceReference {
    cudaSurfaceObject_t cushim_object;
    struct cudaChannelFormatDesc channelDesc;
};

static __inline__ struct cushim_request cushim_to_bind(enum cudaResourceType type, size_t *offset) {
    struct cushim_request request;
    memset(&request, 0, sizeof request);
    request.resource.resType = type;
    request.offset = offset;
    return request;
}

static __inline__ cudaError_t cushim_ask(const struct textureReference *reference,
                                         struct cushim_request request) {
    if (!reference || !reference->cushim_serve) return cudaErrorInvalidTexture;
    return reference->cushim_serve(reference, request);
}

#ifdef __cplusplus
#define CUSHIM_WHOLE = UINT_MAX
#define CUSHIM_REQUEST cushim_request::
#else
#define CUSHIM_WHOLE
#define CUSHIM_REQUEST
#endif

static __inline__ cudaError_t cudaBindTexture(
    size_t *offset, const struct textureReference *reference, const void *memory,
    const struct cudaChannelFormatDesc *format, size_t size CUSHIM_WHOLE) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeLinear, offset);
    request.resource.res.linear.devPtr = (void *)memory;
    request.resource.res.linear.desc = *format;
    request.resource.res.linear.sizeInBytes = size;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaBindTexture2D(
    size_t *offset, const struct textureReference *reference, const void *memory,
    const struct cudaChannelFormatDesc *format, size_t width, size_t height, size_t pitch) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypePitch2D, offset);
    request.resource.res.pitch2D.devPtr = (void *)memory;
    request.resource.res.pitch2D.desc = *format;
    request.resource.res.pitch2D.width = width;
    request.resource.res.pitch2D.height = height;
    request.resource.res.pitch2D.pitchInBytes = pitch;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaBindTextureToArray(
    const struct textureReference *reference, cudaArray_const_t array,
    const struct cudaChannelFormatDesc *format) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeArray, 0);
    (void)format;
    request.resource.res.array.array = (cudaArray_t)array;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaBindTextureToMipmappedArray(
    const struct textureReference *reference, cudaMipmappedArray_const_t array,
    const struct cudaChannelFormatDesc *format) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeMipmappedArray, 0);
    (void)format;
    request.resource.res.mipmap.mipmap = (cudaMipmappedArray_t)array;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaUnbindTexture(const struct textureReference *reference) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeLinear, 0);
    request.what = CUSHIM_REQUEST CUSHIM_UNBIND;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaGetTextureAlignmentOffset(
    size_t *offset, const struct textureReference *reference) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeLinear, offset);
    request.what = CUSHIM_REQUEST CUSHIM_OFFSET;
    return cushim_ask(reference, request);
}

static __inline__ cudaError_t cudaGetTextureReference(const struct textureReference **reference,
                                                      const void *symbol) {
    void *address;
    if (cudaGetSymbolAddress(&address, symbol)) return cudaErrorInvalidTexture;
    *reference = (const struct textureReference *)symbol;
    return cudaSuccess;
}

static __inline__ cudaError_t cudaGetSurfaceReference(const struct surfaceReference **reference,
                                                      const void *symbol) {
    void *address;
    if (cudaGetSymbolAddress(&address, symbol)) return cudaErrorInvalidSurface;
    *reference = (const struct surfaceReference *)symbol;
    return cudaSuccess;
}

/* The device's copy says which object is alive, since cudaDeviceReset destroys both. */
static __inline__ cudaError_t cushim_replace(const void *symbol, unsigned long long object,
                                             cudaError_t (*destroy)(unsigned long long)) {
    unsigned long long old = 0;
    cudaError_t error = cudaDeviceSynchronize();
    if (!error) error = cudaMemcpyFromSymbol(&old, symbol, sizeof old, 0, cudaMemcpyDeviceToHost);
    if (!error) error = cudaMemcpyToSymbol(symbol, &object, sizeof old, 0, cudaMemcpyHostToDevice);
    if (!error) error = cudaDeviceSynchronize();
    if (error || old) destroy(error ? object : old);
    return error;
}

static __inline__ cudaError_t cudaBindSurfaceToArray(
    const struct surfaceReference *reference, cudaArray_const_t array,
    const struct cudaChannelFormatDesc *format) {
    struct cushim_request request = cushim_to_bind(cudaResourceTypeArray, 0);
    cudaSurfaceObject_t object;
    cudaError_t error;
    (void)format;
    request.resource.res.array.array = (cudaArray_t)array;
    error = cudaCreateSurfaceObject(&object, &request.resource);
    return error ? error : cushim_replace(reference, object, cudaDestroySurfaceObject);
}

#ifdef __cplusplus
#include <cushim/texture_bindings.h>
#include <cushim/texture_templates.h>
#endif
