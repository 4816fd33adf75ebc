"""Plotly figures, built as dicts, which is several times faster than graph objects."""
