"""Checking every call of a program within a test suite or a build.

The suite's command goes in, and a `SuiteReport` comes out. May import all the rest of `check`.
"""
