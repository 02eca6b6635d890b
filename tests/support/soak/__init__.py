"""The soak run, which `scripts/soak` starts. docs/reliability.md says what it does and checks."""
