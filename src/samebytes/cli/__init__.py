"""One file per command, imported only when it runs.

In: arguments. Out: text and an exit status. A command is a thin shell over `api`, `program` or
`check`, and nothing imports one.
"""
