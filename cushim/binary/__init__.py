"""Read-only readers for ELF files, archives and the device code inside them."""
