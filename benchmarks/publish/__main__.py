"""Rewrite the README's and the manual's tables and picture from docs/benchmarks.csv."""

from benchmarks.publish.pages import publish

publish()
