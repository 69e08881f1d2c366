#!/usr/bin/env python3
"""Print the library's documented items and their methods, as `cargo doc` left them in target/doc."""

from html.parser import HTMLParser
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "target/doc"
KINDS = {"constant", "enum", "fn", "struct", "trait", "type"}


class Page(HTMLParser):
    """An item's page. One that only redirects to the public path has no title."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.is_item = False
        self.methods: list[str] = []
        self.is_past_own_methods = False
        self.feed(file.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        anchor = dict(attrs).get("id") or ""
        if tag == "h1":
            self.is_item = True
        elif anchor.startswith(("deref-methods", "trait-implementations", "synthetic-implementations", "implementors")):
            self.is_past_own_methods = True
        elif anchor.startswith(("method.", "tymethod.")) and not self.is_past_own_methods:
            self.methods.append(anchor.partition(".")[2])


def main() -> None:
    lines = []
    for file in (DOCS / "kkvars").rglob("*.*.html"):
        kind, name, _ = file.name.split(".")
        page = Page(file)
        if kind in KINDS and page.is_item:
            path = "::".join([*file.parent.relative_to(DOCS).parts, name])
            lines.append(" ".join([path, *sorted(page.methods)]))
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main()
