"""Charts and the report. They show what the verbs return, and compute no statistic."""
