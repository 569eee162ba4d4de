"""What any program needs: errors, limits, files, settings and progress."""
