"""What the `command` and `server-startup` kinds share: untimed runs, and what they tell."""
