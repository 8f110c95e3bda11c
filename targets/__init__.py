"""Chips as data: memories, pipes, capabilities, instructions and costs."""
