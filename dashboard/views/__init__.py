"""The pages. Views parse and delegate."""
