"""Playing any policy: for a score, a picture or a data set."""
