"""What a worker can ask of rankrun."""
