"""What every layer needs: errors, files, folders, progress."""
