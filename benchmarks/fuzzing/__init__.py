"""What benchmarks/fuzz.py mutates, and how."""
