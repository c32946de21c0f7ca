"""The one way to take back what a run wrote: an `UndoLog`, which `registry` opens.

In go the changes that a run is about to make, and out come the user's files as they were. The other
modules are the log's storage, and private to it. May import `system`.
"""
