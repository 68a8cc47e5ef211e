"""The Ray actors that make HTTP attempts, and the pool in front of them."""
