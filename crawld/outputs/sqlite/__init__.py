"""The `sqlite` output: keeps the job's `site.sqlite`, and writes each run's `changes.html`."""
