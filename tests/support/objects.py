"""Real objects of every kind, built once for the tests that only read them."""

_NVCC = """
    $CUDA{0}/bin/nvcc -arch=sm_90 -c flat.cu -o flat{0}.o
    $CUDA{0}/bin/nvcc -arch=sm_90 -Xcompiler -fPIC -dc caller.cu -o caller{0}.o
    $CUDA{0}/bin/nvcc -arch=sm_90 -Xcompiler -fPIC -dc callee.cu -o callee{0}.o
    $CUDA{0}/bin/nvcc -arch=sm_90 -dc nested.cu -o nested{0}.o
    $CUDA{0}/bin/nvcc -arch=sm_90 -dlink nested{0}.o -o link{0}.o
    $CUDA{0}/bin/nvcc -gencode arch=compute_90,code=lto_90 -dc callee.cu -o lto{0}.o
    $CUDA{0}/bin/nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a \\
        -gencode arch=compute_86,code=compute_86 -c flat.cu -o many{0}.o
"""
BUILD = f"""
    {_NVCC.format(12)}
    {_NVCC.format(13)}
    clang="-w --cuda-path=$CUDA12 --offload-arch=sm_80 -c"
    clang++-19 $clang flat.cu -o flat-clang.o
    clang++-19 $clang -fgpu-rdc callee.cu -o old-driver.o
    clang++-22 $clang -fgpu-rdc caller.cu -o new-driver.o
    clang-19 $clang -fopenmp --libomptarget-nvptx-bc-path=/usr/lib/llvm-19/lib sum.c -o openmp.o
    $CUDA12/bin/nvcc -Xcompiler -fPIC -c flat.cu -o flat-pic.o
    g++ -c main.cpp hello.cpp
    g++ -flto -c main.cpp -o slim.o
    ld -r flat12.o callee12.o -o merged.o
    cp callee12.o a-member-with-a-rather-long-name.o
    ar rcs libkernels.a a-member-with-a-rather-long-name.o caller12.o hello.o
    ar rcsT libthin.a callee12.o caller12.o
    g++ -shared caller12.o callee12.o -L$CUDA12/lib64 -lcudart -Wl,-rpath,/a:/b -o libunlinked.so
"""
