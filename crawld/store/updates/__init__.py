"""Update runs: what a job knows of each URL's ways, the news of its site, and what to ask for."""
