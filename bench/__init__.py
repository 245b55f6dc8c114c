"""Benchmarks: speed, accuracy, and the two papers."""
