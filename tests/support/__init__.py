"""What the tests share: the real toolchains, a sandbox to use them in, and the build cases."""
