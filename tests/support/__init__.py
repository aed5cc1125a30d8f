"""What the tests and the benchmarks share: scratch projects, and images drawn in code."""
