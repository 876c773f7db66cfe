"""What the window shows, with no Qt in it. Views poll these on a timer."""
