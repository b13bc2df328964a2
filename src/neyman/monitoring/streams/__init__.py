"""The state of a watch. `step` takes each row, `episodes` decides where it stops, and `stream` words the alarms."""
