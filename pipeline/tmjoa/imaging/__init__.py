"""Read scans, find condyles, resample and cut slices."""
