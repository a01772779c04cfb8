"""Boxes, slices, backbones, embeddings and tokens, through the store."""
