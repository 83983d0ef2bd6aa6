"""The stages of a job, one to a module."""
