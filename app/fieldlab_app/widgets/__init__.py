"""The parts that the workspaces share."""
