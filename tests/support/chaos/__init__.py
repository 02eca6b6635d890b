"""The chaos run, which `scripts/chaos` starts. docs/reliability.md says what it does and checks."""
