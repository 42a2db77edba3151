target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare float @__nv_expf(float)

define ptx_kernel void @exp_kernel(ptr %cell) {
  %x = load float, ptr %cell
  %y = call float @__nv_expf(float %x)
  store float %y, ptr %cell
  ret void
}
