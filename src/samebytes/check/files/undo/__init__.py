"""The one way to take back what a run wrote: an `UndoLog`, which `registry` opens.

In go the changes that a run is about to make, and out come the user's files as they were.
`backups`, `set_aside` and `rescued_files` are its storage, and private. May import `system`.
"""
