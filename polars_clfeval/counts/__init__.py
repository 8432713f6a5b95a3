"""The only code that reduces rows: aggregations that verbs and expressions share."""
