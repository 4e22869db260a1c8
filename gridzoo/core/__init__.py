"""What every layer shares: batches, random draws, compilation and errors."""
