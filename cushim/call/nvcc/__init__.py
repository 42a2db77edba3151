"""What an nvcc accepts, and the host compiler that it runs."""
