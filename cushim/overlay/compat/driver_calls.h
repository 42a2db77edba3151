/* The driver's functions with the parameters that they had in CUDA 12. See runtime_calls.h. */
#include <cushim/overload.h>

static __inline__ CUmemLocation cushim_place(CUdevice device) {
    CUmemLocation place;
    __builtin_memset(&place, 0, sizeof place);
    place.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
    place.id = device == CU_DEVICE_CPU ? 0 : device;
    return place;
}

static __inline__ CUresult cushim_driver_batch(CUresult status, size_t *failed) {
    if (status != CUDA_SUCCESS && failed) *failed = (size_t)-1;
    return status;
}

CUSHIM_OLD(CUresult, cuCtxCreate)(CUcontext *context, unsigned flags, CUdevice device) {
    return cuCtxCreate(context, (CUctxCreateParams *)0, flags, device);
}
CUSHIM_OLD(CUresult, cuMemAdvise)(CUdeviceptr memory, size_t size, CUmem_advise advice,
                                  CUdevice device) {
    return cuMemAdvise(memory, size, advice, cushim_place(device));
}
CUSHIM_OLD(CUresult, cuMemPrefetchAsync)(CUdeviceptr memory, size_t size, CUdevice device,
                                         CUstream stream) {
    return cuMemPrefetchAsync(memory, size, cushim_place(device), 0, stream);
}
CUSHIM_OLD(CUresult, cuMemcpyBatchAsync)(
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
    size_t *firsts, size_t kinds, size_t *failed, CUstream stream) {
    return cushim_driver_batch(
        cuMemcpyBatchAsync(to, from, sizes, count, attributes, firsts, kinds, stream), failed);
}
CUSHIM_OLD(CUresult, cuMemcpy3DBatchAsync)(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                           size_t *failed, unsigned long long flags,
                                           CUstream stream) {
    return cushim_driver_batch(cuMemcpy3DBatchAsync(count, copies, flags, stream), failed);
}
CUSHIM_OLD(CUresult, cuStreamGetCaptureInfo)(CUstream stream, CUstreamCaptureStatus *status,
                                             cuuint64_t *id, CUgraph *graph,
                                             const CUgraphNode **nodes, size_t *count) {
    return cuStreamGetCaptureInfo(stream, status, id, graph, nodes, 0, count);
}
CUSHIM_OLD(CUresult, cuStreamUpdateCaptureDependencies)(CUstream stream, CUgraphNode *nodes,
                                                        size_t count, unsigned flags) {
    return cuStreamUpdateCaptureDependencies(stream, nodes, 0, count, flags);
}
CUSHIM_OLD(CUresult, cuGraphAddDependencies)(CUgraph graph, const CUgraphNode *from,
                                             const CUgraphNode *to, size_t count) {
    return cuGraphAddDependencies(graph, from, to, 0, count);
}
CUSHIM_OLD(CUresult, cuGraphRemoveDependencies)(CUgraph graph, const CUgraphNode *from,
                                                const CUgraphNode *to, size_t count) {
    return cuGraphRemoveDependencies(graph, from, to, 0, count);
}
CUSHIM_OLD(CUresult, cuGraphNodeGetDependencies)(CUgraphNode node, CUgraphNode *others,
                                                 size_t *count) {
    return cuGraphNodeGetDependencies(node, others, 0, count);
}
CUSHIM_OLD(CUresult, cuGraphNodeGetDependentNodes)(CUgraphNode node, CUgraphNode *others,
                                                   size_t *count) {
    return cuGraphNodeGetDependentNodes(node, others, 0, count);
}
CUSHIM_OLD(CUresult, cuGraphGetEdges)(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                                      size_t *count) {
    return cuGraphGetEdges(graph, from, to, 0, count);
}
CUSHIM_OLD(CUresult, cuGraphAddNode)(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, CUgraphNodeParams *parameters) {
    return cuGraphAddNode(node, graph, after, 0, count, parameters);
}
