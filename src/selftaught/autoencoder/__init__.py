"""The sparse autoencoder. Start with `objective`, which is the mathematics."""
