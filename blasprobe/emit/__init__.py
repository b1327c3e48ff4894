"""Functions from a Backend to files. They never search, and never test a vendor's id."""
