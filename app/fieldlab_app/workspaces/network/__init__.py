"""The Network workspace."""
