"""Comparison and change detection: arrays in, plain values out."""
