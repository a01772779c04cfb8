"""One module per kind of backbone. Its name, with hyphens, is the `kind` in a spec."""
