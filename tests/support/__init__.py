"""What the tests share: the scriptable site, and ways to drive the installed program."""
