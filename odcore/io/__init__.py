"""Photograph and label readers."""
