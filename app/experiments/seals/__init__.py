"""A share of a dataset that no wording is tried on, until it is opened to certify the winner."""
