"""The metrics: formulas over counts, a family per file."""
