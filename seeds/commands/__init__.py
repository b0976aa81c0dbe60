"""What the operator's commands do. Each returns a value, which `cli` prints."""
