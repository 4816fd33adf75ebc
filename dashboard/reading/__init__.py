"""Reads what the pages show, in bounded windows and a fixed number of queries."""
