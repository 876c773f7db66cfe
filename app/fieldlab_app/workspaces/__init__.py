"""The workspaces. Each view takes its model, and can be rebuilt from it."""
