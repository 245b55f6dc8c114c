"""Cameras and servers on this machine, for the benchmarks and the tests."""
