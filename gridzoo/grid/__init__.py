"""Networks and their DC physics. Nothing here reads a file or optimises."""
