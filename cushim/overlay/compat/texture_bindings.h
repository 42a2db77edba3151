/* What each texture reference is bound to, on each device. See texture_references.h. */
#include <pthread.h>

namespace cushim {

struct binding {
    binding *next;
    const textureReference *reference;
    int device;
    bool is_bound;
    size_t offset;
    cudaResourceDesc resource;
    cudaTextureDesc sampling;  /* As its object was made. */
};

struct locked_bindings {
    static pthread_mutex_t *lock() {
        static pthread_mutex_t the_one = PTHREAD_MUTEX_INITIALIZER;
        return &the_one;
    }
    locked_bindings() { pthread_mutex_lock(lock()); }
    ~locked_bindings() { pthread_mutex_unlock(lock()); }
    binding *&first() {
        static binding *the_one;
        return the_one;
    }
    binding &of(const textureReference *reference, int device) {
        for (binding *each = first(); each; each = each->next)
            if (each->reference == reference && each->device == device) return *each;
        binding *added = new binding();
        added->next = first(), added->reference = reference, added->device = device;
        return *(first() = added);
    }
};

inline cudaTextureDesc sampling_of(const textureReference &reference, cudaTextureReadMode mode) {
    cudaTextureDesc sampling;
    memset(&sampling, 0, sizeof sampling);
    memcpy(sampling.addressMode, reference.addressMode, sizeof sampling.addressMode);
    sampling.readMode = mode;
    sampling.normalizedCoords = reference.normalized;
    sampling.filterMode = reference.filterMode;
    sampling.sRGB = reference.sRGB;
    sampling.maxAnisotropy = reference.maxAnisotropy;
    sampling.mipmapFilterMode = reference.mipmapFilterMode;
    sampling.mipmapLevelBias = reference.mipmapLevelBias;
    sampling.minMipmapLevelClamp = reference.minMipmapLevelClamp;
    sampling.maxMipmapLevelClamp = reference.maxMipmapLevelClamp;
    sampling.disableTrilinearOptimization = reference.disableTrilinearOptimization;
    return sampling;
}

inline cudaError_t apply(binding &bound, cudaTextureReadMode mode) {
    cudaTextureObject_t object;
    bound.sampling = sampling_of(*bound.reference, mode);
    cudaError_t error = cudaCreateTextureObject(&object, &bound.resource, &bound.sampling, 0);
    return error ? error : cushim_replace(bound.reference, object, cudaDestroyTextureObject);
}

/* A reference ended with its allocation, whatever size was given. */
inline size_t bytes_from(void *memory) {
    typedef int (*asker)(unsigned long long *, size_t *, unsigned long long);
    void *ask = 0;
    unsigned long long start;
    size_t size;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &ask, 12000, cudaEnableDefault, 0);
#else
    cudaGetDriverEntryPoint("cuMemGetAddressRange", &ask, cudaEnableDefault, 0);
#endif
    if (!ask || ((asker)ask)(&start, &size, (unsigned long long)memory)) return (size_t)-1;
    return start + size - (unsigned long long)memory;
}

/* An object must start at an aligned address. A reference gave the rest back as an offset. */
inline cudaError_t align(cudaResourceDesc &resource, int device, size_t &offset) {
    bool is_linear = resource.resType == cudaResourceTypeLinear;
    void *&memory = is_linear ? resource.res.linear.devPtr : resource.res.pitch2D.devPtr;
    cudaChannelFormatDesc format = is_linear ? resource.res.linear.desc : resource.res.pitch2D.desc;
    size_t texel = (format.x + format.y + format.z + format.w) / 8, most = 0;
    int alignment;
    if (!texel) return cudaErrorInvalidChannelDescriptor;
    cudaError_t error = cudaDeviceGetAttribute(&alignment, cudaDevAttrTextureAlignment, device);
    if (!error && is_linear) error = cudaDeviceGetTexture1DLinearMaxWidth(&most, &format, device);
    if (error) return error;
    size_t left = bytes_from(memory);
    offset = (size_t)memory % alignment;
    memory = (char *)memory - offset;
    if (!is_linear) return resource.res.pitch2D.width += offset / texel, cudaSuccess;
    size_t &size = resource.res.linear.sizeInBytes;
    bool is_whole = size == UINT_MAX;
    size = (size < left ? size : left) + offset;
    if (is_whole && size > most * texel) size = most * texel;
    size -= size % texel;
    return cudaSuccess;
}

inline cudaError_t serve(const textureReference *reference, cushim_request request,
                         cudaTextureReadMode mode) {
    int device;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    locked_bindings all;
    binding &bound = all.of(reference, device);
    if (request.what == cushim_request::CUSHIM_OFFSET) {
        if (!bound.is_bound) return cudaErrorInvalidTextureBinding;
        return *request.offset = bound.offset, cudaSuccess;
    }
    bound.is_bound = false;  /* Its object stays, for the kernels that are queued. */
    if (request.what == cushim_request::CUSHIM_UNBIND) return cudaSuccess;
    cudaResourceDesc &resource = bound.resource = request.resource;
    bound.offset = 0;
    if (resource.resType == cudaResourceTypeLinear || resource.resType == cudaResourceTypePitch2D) {
        if (cudaError_t error = align(resource, device, bound.offset)) return error;
        if (request.offset) *request.offset = bound.offset;
        /* Only a real call that fails can also leave cudaErrorInvalidValue as the last error. */
        else if (bound.offset) return cudaDeviceGetAttribute(0, cudaDevAttrWarpSize, device);
        bool is_linear = resource.resType == cudaResourceTypeLinear;
        if (is_linear && !resource.res.linear.sizeInBytes) return cudaSuccess;
    }
    cudaError_t error = apply(bound, mode);
    bound.is_bound = !error;
    return error;
}

template <cudaTextureReadMode Mode> cudaError_t serve_as(const void *self, cushim_request request) {
    return serve((const textureReference *)self, request, Mode);
}

inline void take_changed_settings() {
    locked_bindings all;
    for (binding *each = all.first(); each; each = each->next) {
        cudaTextureDesc now = sampling_of(*each->reference, each->sampling.readMode);
        int device;
        if (!each->is_bound || !memcmp(&now, &each->sampling, sizeof now)) continue;
        if (!cudaGetDevice(&device) && device == each->device) apply(*each, now.readMode);
    }
}

/* edits.py assigns each launch's grid to one of these: no operator binds more weakly. */
struct launch {
    __host__ __device__ dim3 operator=(dim3 grid) const {
#ifndef __CUDA_ARCH__
        take_changed_settings();
#endif
        return grid;
    }
};

}
