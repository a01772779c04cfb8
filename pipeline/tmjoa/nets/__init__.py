"""Backbones split into trunk and tail, and the heads above them."""
