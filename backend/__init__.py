"""Prints lowered IR as AscendC. It decides nothing."""
