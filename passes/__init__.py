"""The passes, a file or a folder for each. Their searches run on plain data."""
