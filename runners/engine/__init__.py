"""Installs commits, and measures or compares them. Workers and `compare` share it."""
