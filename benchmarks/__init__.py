"""The measurements in docs/. Run them with `python -m benchmarks [NAME ...]`."""
