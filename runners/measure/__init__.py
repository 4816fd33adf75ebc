"""Starts, times and observes processes."""
