"""The values that pass between the stages of a run, and the record that it leaves."""
