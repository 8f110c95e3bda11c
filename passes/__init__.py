"""The passes, a file or a folder for each, and what they share. Searches run on plain data."""
