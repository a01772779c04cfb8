"""The Python API: one module per command. The package itself exports the functions."""
