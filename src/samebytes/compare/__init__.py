"""What `samebytes diff` shows: two normal forms, aligned by structure."""
