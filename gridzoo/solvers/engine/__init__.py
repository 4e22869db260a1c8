"""What solves a linear program, and what proves its answers. Nothing here knows of grids."""
