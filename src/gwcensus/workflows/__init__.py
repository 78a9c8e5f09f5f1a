"""The public verbs: the only place that joins computing to reporting."""
