"""What runs store, and what can soundly be said of it."""
