"""Value functions, learned or a user's own, and their file format."""
