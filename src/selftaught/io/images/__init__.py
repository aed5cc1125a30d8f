"""From files to pixels, and from those to what the model sees."""
