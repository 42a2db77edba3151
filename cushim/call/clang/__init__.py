"""What a clang knows, finds and lacks, for each of its front ends."""
