"""Old forms of CUDA and its libraries: one record each, with its headers beside it."""
