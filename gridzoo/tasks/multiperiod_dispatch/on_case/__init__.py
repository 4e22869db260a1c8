"""MultiperiodDispatch with `case=`: a day on a real grid, with lines, renewables, storage and links."""
