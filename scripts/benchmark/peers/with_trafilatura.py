"""Has trafilatura turn a folder of pages into Markdown, in one JSONL file. It fetches nothing."""

import json
import sys
from pathlib import Path

import trafilatura

with open("pages.jsonl", "w") as pages:
    for file in sorted(Path(sys.argv[1]).iterdir()):
        html = file.read_bytes().decode()
        markdown = trafilatura.extract(html, output_format="markdown")
        print(json.dumps({"url": file.as_uri(), "markdown": markdown}), file=pages)
