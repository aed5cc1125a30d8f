"""What every folder needs: errors, parameters, storage, the cache, threads, and ONNX graphs."""
