/* cuDNN 7's choice of a convolution: the first that the _v7 call lists within the limit. */
#define CUSHIM_CHOICE(Pass, Short, SHORT, First, Second, Result) \
    typedef enum { \
        CUDNN_CONVOLUTION_##SHORT##_NO_WORKSPACE, \
        CUDNN_CONVOLUTION_##SHORT##_PREFER_FASTEST, \
        CUDNN_CONVOLUTION_##SHORT##_SPECIFY_WORKSPACE_LIMIT \
    } cudnnConvolution##Short##Preference_t; \
    static __inline__ cudnnStatus_t cudnnGetConvolution##Pass##Algorithm( \
        cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t convolution, \
        Result result, cudnnConvolution##Short##Preference_t preference, size_t limit, \
        cudnnConvolution##Short##Algo_t *chosen) { \
        cudnnConvolution##Short##AlgoPerf_t listed[32]; \
        int count = 0, rank; \
        cudnnStatus_t status = cudnnGetConvolution##Pass##Algorithm_v7( \
            handle, first, second, convolution, result, 32, &count, listed); \
        if (preference == CUDNN_CONVOLUTION_##SHORT##_NO_WORKSPACE) limit = 0; \
        if (preference == CUDNN_CONVOLUTION_##SHORT##_PREFER_FASTEST) limit = (size_t)-1; \
        for (rank = 0; !status && rank < count; rank++) { \
            /* The listed size is for that entry's own math type, which the caller does not get. */ \
            size_t size; \
            if (listed[rank].status || cudnnGetConvolution##Pass##WorkspaceSize( \
                    handle, first, second, convolution, result, listed[rank].algo, &size)) \
                continue; \
            if (size <= limit) return *chosen = listed[rank].algo, CUDNN_STATUS_SUCCESS; \
        } \
        return status ? status : CUDNN_STATUS_NOT_SUPPORTED; \
    }

CUSHIM_CHOICE(Forward, Fwd, FWD, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
              cudnnTensorDescriptor_t)
CUSHIM_CHOICE(BackwardFilter, BwdFilter, BWD_FILTER, cudnnTensorDescriptor_t,
              cudnnTensorDescriptor_t, cudnnFilterDescriptor_t)
CUSHIM_CHOICE(BackwardData, BwdData, BWD_DATA, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
              cudnnTensorDescriptor_t)
