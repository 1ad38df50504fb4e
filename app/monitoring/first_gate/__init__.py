"""A first gate from traffic: a sample of logged decisions, as a dataset and a run that made no call."""
