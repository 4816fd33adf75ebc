"""A file per benchmark kind, behind the interface in `base`."""
