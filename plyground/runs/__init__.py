"""What every long run needs: its folder, journal, workers and records."""
