"""The Python page reader: plain and slow. pyarrow decodes the values.

It does the work where the compiled core is not built, and whatever the core declines. So every
message about a damaged file comes from here.
"""
