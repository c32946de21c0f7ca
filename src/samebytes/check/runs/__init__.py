"""Running the command once, with some causes varied and the rest held.

A `Variation` goes into the `Runner`, and a `CompletedRun` comes out. May import `files`, `command`,
`causes` and `system`.
"""
