"""One module for each kind of labeled file. Each gives a `Layout`, and `opening` picks among them."""
