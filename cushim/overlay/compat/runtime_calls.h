/* The runtime's functions with the parameters that they had in CUDA 12.
 * Most gained a pointer to the data of a graph's edges, for which null means what they did before.
 */
#include <cushim/overload.h>

static __inline__ struct cudaMemLocation cushim_location(int device) {
    struct cudaMemLocation place;
    __builtin_memset(&place, 0, sizeof place);
    place.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    place.id = device == cudaCpuDeviceId ? 0 : device;
    return place;
}

/* The runtime no longer tells which copy of a batch failed, and the old value for that is this. */
static __inline__ cudaError_t cushim_batch(cudaError_t status, size_t *failed) {
    if (status != cudaSuccess && failed) *failed = (size_t)-1;
    return status;
}

CUSHIM_OLD(cudaError_t, cudaMemAdvise)(const void *memory, size_t size, enum cudaMemoryAdvise advice,
                                       int device) {
    return cudaMemAdvise(memory, size, advice, cushim_location(device));
}
CUSHIM_OLD(cudaError_t, cudaMemPrefetchAsync)(const void *memory, size_t size, int device,
                                              cudaStream_t stream CUSHIM_DEFAULT(0)) {
    return cudaMemPrefetchAsync(memory, size, cushim_location(device), 0, stream);
}
CUSHIM_OLD(cudaError_t, cudaMemcpyBatchAsync)(
    void **to, void **from, size_t *sizes, size_t count, struct cudaMemcpyAttributes *attributes,
    size_t *firsts, size_t kinds, size_t *failed, cudaStream_t stream) {
    return cushim_batch(cudaMemcpyBatchAsync((void *const *)to, (const void *const *)from,
                                             (const size_t *)sizes, count, attributes, firsts,
                                             kinds, stream), failed);
}
CUSHIM_OLD(cudaError_t, cudaMemcpy3DBatchAsync)(size_t count, struct cudaMemcpy3DBatchOp *copies,
                                                size_t *failed, unsigned long long flags,
                                                cudaStream_t stream) {
    return cushim_batch(cudaMemcpy3DBatchAsync(count, copies, flags, stream), failed);
}
CUSHIM_OLD(cudaError_t, cudaStreamGetCaptureInfo)(
    cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
    cudaGraph_t *graph, const cudaGraphNode_t **nodes, size_t *count) {
    return cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaStreamUpdateCaptureDependencies)(
    cudaStream_t stream, cudaGraphNode_t *nodes, size_t count, unsigned flags CUSHIM_DEFAULT(0)) {
    return cudaStreamUpdateCaptureDependencies(stream, nodes, (cudaGraphEdgeData *)0, count, flags);
}
CUSHIM_OLD(cudaError_t, cudaGraphAddDependencies)(cudaGraph_t graph, const cudaGraphNode_t *from,
                                                  const cudaGraphNode_t *to, size_t count) {
    return cudaGraphAddDependencies(graph, from, to, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaGraphRemoveDependencies)(cudaGraph_t graph, const cudaGraphNode_t *from,
                                                     const cudaGraphNode_t *to, size_t count) {
    return cudaGraphRemoveDependencies(graph, from, to, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaGraphNodeGetDependencies)(cudaGraphNode_t node, cudaGraphNode_t *others,
                                                      size_t *count) {
    return cudaGraphNodeGetDependencies(node, others, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaGraphNodeGetDependentNodes)(cudaGraphNode_t node,
                                                        cudaGraphNode_t *others, size_t *count) {
    return cudaGraphNodeGetDependentNodes(node, others, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaGraphGetEdges)(cudaGraph_t graph, cudaGraphNode_t *from,
                                           cudaGraphNode_t *to, size_t *count) {
    return cudaGraphGetEdges(graph, from, to, 0, count);
}
CUSHIM_OLD(cudaError_t, cudaGraphAddNode)(cudaGraphNode_t *node, cudaGraph_t graph,
                                          const cudaGraphNode_t *after, size_t count,
                                          struct cudaGraphNodeParams *parameters) {
    return cudaGraphAddNode(node, graph, after, 0, count, parameters);
}
