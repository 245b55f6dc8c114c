"""Checks that users run on their own machines: agreement between devices, and speed."""
