"""The tutorial, on arrays alone: preprocessing, the sparse autoencoder, the softmax and L-BFGS."""
