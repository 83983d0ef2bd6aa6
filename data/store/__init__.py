"""The output folder: immutable runs, their files, and the pointer to the published one."""
