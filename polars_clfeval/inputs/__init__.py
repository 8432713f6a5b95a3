"""Sources, columns and labels become checked, canonical columns."""
