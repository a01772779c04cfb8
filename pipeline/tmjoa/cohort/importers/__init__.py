"""Public data sets, each turned into an ordinary sheet."""
