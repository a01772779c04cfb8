"""Detect temporomandibular joint osteoarthritis in CBCT and bone scans."""

__version__ = "0.1.0"
