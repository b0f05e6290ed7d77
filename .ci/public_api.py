"""Print the public API, an item a line, from the pages that `cargo doc --all-features` wrote.

    python3 .ci/public_api.py target/doc > docs/api.txt

The tools that do this from rustdoc's JSON need a nightly compiler.
"""

from __future__ import annotations

import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CRATES = ("windrow_kernels", "windrow_tsdb", "windrow")
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)
AUTO_TRAITS, BLANKETS = 'id="synthetic-implementations"', 'id="blanket-implementations"'


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*data-notable-ty.*?</a>", "", markup)
    text = " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup.replace("<div", " <div"))).split())
    return re.sub(r"\( |,? \)", lambda match: match[0].strip(", "), text)


def lines(page: str) -> Iterator[str]:
    yield from map(plain, DECLARATION.findall(page)[:1])
    own, _, automatic = page.partition(BLANKETS)[0].partition(AUTO_TRAITS)
    for level, header in HEADER.findall(own):
        text = plain(header)
        if text.startswith("pub ") or (level == "3" and " for " in text):
            yield text
    yield from (text for _, header in HEADER.findall(automatic) if re.search(r"(Send|Sync) for", text := plain(header)))


def main() -> None:
    for crate in CRATES:
        root = Path(sys.argv[1], crate)
        for link in sorted(set(re.findall(r'<li><a href="([^"#]+)"', (root / "all.html").read_text()))):
            print("::".join([crate, *link.split("/")[:-1], link.split(".")[-2]]))
            print(*(f"    {line}" for line in sorted(set(lines((root / link).read_text())))), sep="\n")


if __name__ == "__main__":
    main()
