"""All that cushim writes for builds: shims, views, bridges and stubs."""
