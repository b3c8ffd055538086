"""What makes a report checkable: its archive is written, read back, rerun, unpacked and compared with another.

Only this package knows that there were earlier releases. docs/archives.md gives the formats.
"""
