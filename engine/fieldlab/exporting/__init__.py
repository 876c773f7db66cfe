"""Networks and numbers in other programs' formats."""
