"""The verbs, each one query over the counts."""
