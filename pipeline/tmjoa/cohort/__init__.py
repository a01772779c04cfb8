"""Label sheets, splits and importers for public sets."""
