"""What every part needs: errors, array names, setting fields, files, pause and cancel, jobs."""
