"""What can make two runs differ. `catalogue` has one record for each cause, and a `Variation`
names one run by the seeds of their factors.

These are data, from which every later stage derives what it does. May import `system`.
"""
