"""Workbooks: what their cells store, and where a spreadsheet program shows something else."""
