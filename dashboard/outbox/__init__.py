"""Whatever goes out is stored first, and sent until it is taken."""
