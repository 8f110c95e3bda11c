"""Evidence without hardware: the reference, the engines and the hazard checker."""
