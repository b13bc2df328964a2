"""One reader for each format. Each gives a file as tables of bounded size, and at least one."""
