"""How columns become tensors."""
