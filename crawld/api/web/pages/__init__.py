"""The status page and each job's page. They are read-only, and load nothing else."""
