"""The GenCo market: its firms, its rules, the search for better bids, and its metrics."""
