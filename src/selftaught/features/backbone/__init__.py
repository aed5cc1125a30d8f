"""DINOv2, the pretrained network whose patch tokens the autoencoder can learn from."""
