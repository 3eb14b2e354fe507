"""What every layer needs: errors, threads, progress, memory checks and storable parts."""
