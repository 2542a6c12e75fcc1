"""One reader for each file format, and the search for a table's header and columns."""
