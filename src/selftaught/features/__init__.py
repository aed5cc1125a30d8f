"""From images to feature vectors, by the autoencoder's first layer, and their store."""
