"""From images to features: preprocessing, patches, and the encoder that joins them."""
