"""Brings result files in, and takes a whole project out and in again."""
