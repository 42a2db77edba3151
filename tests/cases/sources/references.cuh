texture<int, 1, cudaReadModeElementType> header_texture;

__device__ inline int from_the_header(int i) { return tex1Dfetch(header_texture, i); }
