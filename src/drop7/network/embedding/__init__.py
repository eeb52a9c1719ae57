"""The embedding network: float32 for training, int16 for inference."""
