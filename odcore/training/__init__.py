"""Augmentation and fitting. Only `architecture` and `descent` import torch."""
