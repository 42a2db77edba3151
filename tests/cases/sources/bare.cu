extern "C" __attribute__((device)) float __nv_expf(float);
extern "C" __attribute__((global)) void exp_kernel(float *x) { *x = __nv_expf(*x); }
