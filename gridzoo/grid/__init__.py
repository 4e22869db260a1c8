"""Networks, their readers and their DC physics. Nothing here optimises."""
