"""A study: its folders, its settings, its cohort and its saved split."""
