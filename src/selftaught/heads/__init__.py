"""From features to answers. `head` says what every classifier must offer."""
