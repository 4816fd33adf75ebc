"""The suite file: how to install a commit, and which benchmarks to run."""
