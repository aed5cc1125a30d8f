"""From an array, as it comes, to the bytes that the model sees."""
