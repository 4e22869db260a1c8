"""The named constraints. Each adds variables, injections or rows to a `Model`, and any may join any other."""
