"""Put each table between its pair of comments, such as `<!-- modes -->` and `<!-- end -->`."""

import re
from pathlib import Path

from benchmarks.publish import sheet, tables
lazy from benchmarks.publish.picture import draw  # Earlier, matplotlib would raise every peak.

ROOT = Path(__file__).parents[2]
SHEET = ROOT / "docs/benchmarks.csv"
PAGES = ROOT / "README.md", ROOT / "docs/benchmarks.md"
PICTURE = ROOT / "docs/figures/accuracy-against-time.png"
BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def filled(text: str, rows: list[sheet.Row], machine: str | None = None) -> str:
    """The machine is no part of the sheet, so its block stays unless a new one is given."""

    def block(found: re.Match) -> str:
        content = machine if found[1] == "machine" else getattr(tables, found[1])(rows)
        return f"<!-- {found[1]} -->\n\n{content}\n\n<!-- end -->" if content else found[0]

    return BLOCK.sub(block, text)


def publish(machine: str | None = None) -> None:
    rows = sheet.read(SHEET)
    for page in PAGES:
        page.write_text(filled(page.read_text(), rows, machine))
    draw(rows, PICTURE)
