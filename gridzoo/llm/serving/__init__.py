"""Sessions over HTTP and OpenEnv."""
