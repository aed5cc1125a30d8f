"""What the stages share: parameters, file names, and the way a stage runs."""
