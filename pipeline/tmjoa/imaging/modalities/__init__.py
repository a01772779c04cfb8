"""One module per kind of scan. Its name, with hyphens, is a value of `cohort.modality`."""
