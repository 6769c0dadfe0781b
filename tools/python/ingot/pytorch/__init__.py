"""All that needs PyTorch, which is imported only for a model that comes from it."""
