"""Reading positions as people type, paste or export them."""
