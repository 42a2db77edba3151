// One SYCL kernel that needs the device maths library.
#include <cstdio>
#include <sycl/sycl.hpp>

class Exponentiate;

int main() {
    sycl::queue queue;
    float *x = sycl::malloc_shared<float>(1, queue);
    *x = 1.0f;
    queue.single_task<Exponentiate>([=] { *x = sycl::exp(*x); }).wait();
    bool ok = *x > 2.718f && *x < 2.719f;
    std::puts(ok ? "ok" : "wrong");
    return !ok;
}
