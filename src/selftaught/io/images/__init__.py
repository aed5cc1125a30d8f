"""Reading images: from files to pixels, and from those to the model's input."""
