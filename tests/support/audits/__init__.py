"""What the chaos run and the soak both hold a job to. Each check raises `checks.Failed`."""
