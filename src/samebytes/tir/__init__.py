"""Plug-ins for compilers that are built on TVM's TIR. Each imports its compiler."""
