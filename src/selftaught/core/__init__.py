"""What every part uses: errors, limits, storage, the cache, hashes and progress."""
