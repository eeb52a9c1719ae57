"""Training the network: self-play, gradients, checkpoints and calibration."""
