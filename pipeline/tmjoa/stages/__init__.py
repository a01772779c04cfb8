"""One thin module per DVC stage: read deps, call below, write outs."""
