"""Change detection. A baseline predicts each row, evidence weighs what is left, and a rule decides.

Imports point down this list:

- `watching`, `history`: a file or a pipe fed to a detector, and what a report keeps of it
- `fit_detector`, `detector`: the public face
- `saved/`: detectors in files
- `streams/`: the state of a watch, from a row to an alarm
- `learning/`: from recordings to normal operation and a threshold
- `evidence/`, `rule/`, `baseline/`: the three parts, each with its fit and its compiled step
- `logs/`: from tables to numbers
- `alarms`, `compiled`
"""
