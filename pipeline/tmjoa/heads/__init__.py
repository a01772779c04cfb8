"""One module per head. Its name, with hyphens, is a value of the setting `pool`."""
