"""The window and the command line. The mathematics is in `fieldlab`."""
