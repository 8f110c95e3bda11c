"""What every layer shares: errors, reading text, writing files."""
