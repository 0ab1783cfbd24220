"""The benchmark programs. bench/README.md says how to run them."""
