"""Networks, pictures and numbers, to and from other programs."""
