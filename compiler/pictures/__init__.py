"""Pictures of a kernel, read off its final IR: one page of HTML, and a trace for Perfetto."""
