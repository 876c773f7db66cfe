"""One file for each format. A reader gives the values as the file has them."""
