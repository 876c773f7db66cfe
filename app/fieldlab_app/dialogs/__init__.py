"""Dialogs. None of them blocks the event loop."""
