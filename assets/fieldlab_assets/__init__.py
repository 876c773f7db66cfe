"""Bundled data, trained examples, lessons and credits."""

from pathlib import Path

ROOT = Path(__file__).parent
DATA = ROOT / "data"
EXAMPLES = ROOT / "examples"
LESSONS = ROOT / "lessons"
ICON = ROOT / "icon.svg"
GLOSSARY = ROOT / "glossary.md"
CREDITS = ROOT / "CREDITS.md"
