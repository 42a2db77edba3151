"""A project's build files, CMake caches and presets, read as text."""
