"""CUDA toolkits: their layouts, where they are, what they can do, and views of them."""
