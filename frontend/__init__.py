"""From `.bcast` and `.mlir` text to verified IR."""
