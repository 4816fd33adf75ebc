"""Pacewatch at the size of vLLM's whole history. Run as `python -m benchmarks.scale`."""
