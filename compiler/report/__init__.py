"""What bcast says about a kernel, all read off its final IR."""
