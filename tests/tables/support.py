"""Generated tables, as lists of text, and ways to read them."""

import csv
import io
from types import SimpleNamespace

import numpy as np

from csvm.files.table import joined_tables
from csvm.files.tabular import TrainingTable
from csvm.tables.fitting import Roles

CHURN = Roles("churn", "account")


def churn(count=120, seed=0):
    """The header and the rows. Churn follows the plan, the tenure and the balance."""
    rng = np.random.default_rng(seed)
    rows = [["account", "plan", "tenure", "balance", "paperless", "joined", "churn"]]
    for number in rng.permutation(count).tolist():
        plan = rng.choice(["Basic", "Plus", "Pró", ""], p=[0.4, 0.3, 0.2, 0.1]).item()
        tenure, balance = int(rng.integers(72)), round(rng.normal(0, 900), 2)
        joined = str(np.datetime64("2020-01-01") + np.timedelta64(rng.integers(1500), "D"))
        leaves = 2 * (plan == "Basic") - tenure / 20 - balance / 900 + 1 > 0
        known = "" if rng.random() < 0.05 else str(balance)
        paperless = rng.choice(["Yes", "No"]).item()
        cells = [f"{number:05d}", plan, str(tenure), known, paperless, joined]
        rows.append([*cells, "Yes" if leaves else "No"])
    return rows


def houses(count=300, seed=0):
    rng = np.random.default_rng(seed)
    area, zone = rng.uniform(40, 300, count).round(1), rng.integers(4, size=count)
    price = (2000 * area + 80_000 * (zone % 2) + rng.normal(0, 9000, count)).round()
    cells = zip(area.tolist(), zone.tolist(), price.tolist(), strict=True)
    return [["area", "zone", "price"], *([str(a), "ABCD"[z], f"{p:.0f}"] for a, z, p in cells)]


def as_text(rows, separator=",", **style):
    text = io.StringIO()
    csv.writer(text, **{"delimiter": separator, "lineterminator": "\n"} | style).writerows(rows)
    return text.getvalue()


def changed(rows, name, change):
    """With `change` applied to each cell of a column that is not blank."""
    at = rows[0].index(name)
    body = ([*row[:at], row[at] and change(row[at]), *row[at + 1 :]] for row in rows[1:])
    return [rows[0], *body]


def with_cell(rows, line, name, text):
    copy = [list(row) for row in rows]
    copy[line - 1][rows[0].index(name)] = text
    return copy


def read(folder, content, roles=CHURN):
    """What training makes of a file's text, bytes or rows."""
    content = as_text(content) if isinstance(content, list) else content
    (folder / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_file(folder / "table", roles)


def read_file(path, roles=CHURN):
    source = TrainingTable(str(path), roles)
    table = joined_tables(list(source.blocks()))
    return SimpleNamespace(**vars(source.fitted), rows=table.rows, labels=table.labels)


def matrix(rows):
    return rows.to_array(np.float64)[:, 1:]
