"""Call counts and sampled stacks of a process tree, and what differs between two of them."""
