"""Plans jobs, leases them to workers, and takes their reports."""
