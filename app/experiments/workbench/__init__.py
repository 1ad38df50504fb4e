"""From a mix-up to a better wording: edit a question, try it on a few rows, and then run it all."""
