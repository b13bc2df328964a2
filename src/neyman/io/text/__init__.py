"""Text in files, pipes and live streams: blocks of lines, one layout, and the fields of each column."""
