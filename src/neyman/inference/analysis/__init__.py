"""A signal strength, from processes and their variations: observables, bins, templates and the likelihood."""
