"""Has pdfplumber or liteparse turn a folder of PDFs into Markdown, in one JSONL file."""

import json
import sys
from pathlib import Path


def with_pdfplumber(file: Path) -> str:
    import pdfplumber

    lines = []
    with pdfplumber.open(file) as pdf:
        for page in pdf.pages:
            lines.append(page.extract_text())
            for row in (row for table in page.extract_tables() for row in table):
                lines.append("|" + "|".join(" ".join((cell or "").split()) for cell in row))
    return "\n".join(lines)


def with_liteparse(file: Path) -> str:
    from liteparse import LiteParse

    return LiteParse(ocr_enabled=False, quiet=True, output_format="markdown").parse(file).text


read = {"pdfplumber": with_pdfplumber, "liteparse": with_liteparse}[sys.argv[1]]
with open("pages.jsonl", "w") as pages:
    for file in sorted(Path(sys.argv[2]).glob("*.pdf")):
        print(json.dumps({"url": file.as_uri(), "markdown": read(file)}), file=pages)
