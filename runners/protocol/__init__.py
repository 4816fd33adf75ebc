"""The types that travel between workers, the server and clients."""
