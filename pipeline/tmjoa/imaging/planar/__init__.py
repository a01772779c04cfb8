"""Bone scans and other 2D images: from a file to the image that a network sees."""
