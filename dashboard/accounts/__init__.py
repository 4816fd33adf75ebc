"""Who may sign in, and with which tokens programs may call."""
