"""The games that ship, a folder each. They are registered as a user's own are."""
