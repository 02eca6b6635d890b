"""How well crawld and two PDF readers keep tables and prose, and the memory that a sheet takes.

The PDFs are the EU half of the ICDAR 2013 Table Competition's set, which lies beside WCXB's data.
"""

import json
import random
import re
import shutil
import statistics
import sys
import zipfile
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pypdfium2

from benchmark import quality, wcxb
from benchmark.cost import PEERS
from benchmark.nginx import Nginx
from benchmark.processes import CRAWLD, Tree

READERS = ("pdfplumber", "liteparse")
SHEET_ROWS = (5_000, 50_000)  # of ten cells

Pairs = Counter[tuple[str, str]]


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, Any]]:
    pdfs = sorted((wcxb.path().parents[1] / "icdar2013-eu").glob("*.pdf"))
    if not pdfs:
        sys.exit("The ICDAR 2013 data is missing; put icdar2013-eu in $CRAWLD_CONFORMANCE")
    site = nginx.www / "documents"
    site.mkdir(exist_ok=True)
    commands = {"crawld": _run(nginx, [Path(shutil.copy(pdf, site)) for pdf in pdfs])}
    for name in READERS:
        commands[name] = [options.peers / "bin/python", PEERS / "with_pdf_reader.py", name, site]
    costs = defaultdict(list)
    found = {}
    for _ in range(options.runs):
        for name, command in commands.items():
            folder = nginx.fresh()
            costs[name].append(Tree(command, folder).wait().cpu)
            found[name] = quality.markdown_by_page(folder)
            print(f"  documents, {name}: {costs[name][-1]:.2f} s", file=sys.stderr)
    results: dict[str, dict[str, Any]] = {
        name: {"cpu_s": round(statistics.median(costs[name]), 2)}
        | _tables(pdfs, found[name])
        | _prose(pdfs, found[name])
        for name in commands
    }
    for rows in SHEET_ROWS:
        sheet = _write_sheet(site / f"{rows}.xlsx", rows)
        folder = nginx.fresh()
        usage = Tree(_run(nginx, [sheet]), folder).wait()
        if f"| Item {rows - 1} |" not in quality.markdown_by_page(folder)[sheet.name]:
            sys.exit(f"crawld did not read a sheet of {rows} rows to its end")
        results[f"sheet of {rows} rows"] = {
            "file_mb": round(sheet.stat().st_size / 1e6, 2),
            "peak_mb": round(usage.peak_mb),
            "cpu_s": round(usage.cpu, 2),
        }
    return results


def _run(nginx: Nginx, files: list[Path]) -> list[object]:
    job = nginx.www.with_name("documents.yaml")
    job.write_text(json.dumps(quality.job_for({f"/documents/{file.name}" for file in files})))
    return [CRAWLD, "run", job]


def _tables(pdfs: list[Path], found: dict[str, str]) -> dict[str, float]:
    """Of each cell with the next in its row. Precision and recall are averaged over the files."""
    precisions, recalls = [], []
    for pdf in pdfs:
        lines = (line for line in found[pdf.name].splitlines() if line.startswith("|"))
        written = _neighbours(re.split(r"(?<!\\)\|", line) for line in lines)
        labelled = _neighbours(_labelled_rows(pdf.with_name(f"{pdf.stem}-str.xml")))
        shared = (written & labelled).total()
        precisions.append(shared / max(written.total(), 1))
        recalls.append(shared / labelled.total())
    means = [statistics.fmean(precisions), statistics.fmean(recalls)]
    figures = (round(figure, 3) for figure in (*means, statistics.harmonic_mean(means)))
    return dict(zip(("table_precision", "table_recall", "table_f1"), figures, strict=True))


def _labelled_rows(labels: Path) -> Iterable[list[str]]:
    for region in ElementTree.parse(labels).iter("region"):
        rows = defaultdict(list)
        for cell in sorted(region.iter("cell"), key=lambda cell: int(cell.attrib["start-col"])):
            rows[cell.get("start-row")].append(cell.findtext("content", ""))
        yield from rows.values()


def _neighbours(rows: Iterable[list[str]]) -> Pairs:
    return Counter(pair for row in rows for pair in pairwise(filter(None, map(_letters, row))))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def _prose(pdfs: list[Path], found: dict[str, str]) -> dict[str, float]:
    """The shares of PDFium's plain text that are kept. A running header counts as lost.

    Only sentences without digits count, since that text has page numbers and notes within them.
    """
    kept, totals = Counter[str](), Counter[str]()
    for pdf in pdfs:
        pages = [page.get_textpage().get_text_bounded() for page in pypdfium2.PdfDocument(pdf)]
        plain = re.sub("[\x02\ufffe]", "", "\n".join(pages))
        markdown = re.sub(r"</?(?:u|su[bp]|br)>", "", found[pdf.name])
        old, new = (re.findall(r"[^\W_]+", text.lower()) for text in (plain, markdown))
        for name, units in (("words_kept", iter), ("word_pairs_kept", pairwise)):
            kept[name] += (Counter(units(old)) & Counter(units(new))).total()
            totals[name] += Counter(units(old)).total()
        letters = "".join(new)
        for sentence in re.split(r"(?<=[.?!])\s+", plain):
            if len(sentence.split()) >= 8 and not re.search(r"[\d_]", sentence):
                kept["sentences_kept"] += _letters(sentence) in letters
                totals["sentences_kept"] += 1
    return {name: round(kept[name] / total, 3) for name, total in totals.items()}


def _write_sheet(file: Path, rows: int) -> Path:
    schemas = "http://schemas.openxmlformats.org"
    kinds = f"{schemas}/officeDocument/2006/relationships"
    names = f'xmlns="{schemas}/spreadsheetml/2006/main" xmlns:r="{kinds}"'
    relation = (
        f'<Relationships xmlns="{schemas}/package/2006/relationships">'
        f'<Relationship Id="r" Type="{kinds}/{{}}" Target="{{}}"/></Relationships>'
    )
    chance = random.Random(0)
    data = "".join(
        f'<row r="{row + 1}"><c r="A{row + 1}" t="inlineStr"><is><t>Item {row}</t></is></c>'
        + "".join(f'<c r="{at}{row + 1}"><v>{chance.randrange(9999)}</v></c>' for at in "BCDEFGHIJ")
        + "</row>"
        for row in range(rows)
    )
    sheets = '<sheets><sheet name="Items" sheetId="1" r:id="r"/></sheets>'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{schemas}/package/2006/content-types"/>',
        "_rels/.rels": relation.format("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f"<workbook {names}>{sheets}</workbook>",
        "xl/_rels/workbook.xml.rels": relation.format("worksheet", "sheet.xml"),
        "xl/sheet.xml": f"<worksheet {names}><sheetData>{data}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return file
