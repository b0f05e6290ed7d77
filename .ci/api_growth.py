"""Compare two listings of the public API, as public_api.py prints them: the newer may only add to the older."""

from __future__ import annotations

import re
from collections.abc import Iterator

# A caller never writes the name of a parameter.
PARAMETER_NAME = re.compile(r"(?<=[( ])(?:mut )?\w+: ")
COMMENT = re.compile(r"// (?:Required|Provided) [a-z]+(?: types?| constants?)? ")
PRIVATE_FIELDS = "/* private fields */"


def members(body: str) -> list[str]:
    """The variants, fields or methods between a declaration's braces."""
    found, depth = [""], 0
    for character in body.replace("->", "→").replace(" { ... }", " { ... };"):
        depth += (character in "({[<") - (character in ")}]>")
        if depth == 0 and character in ",;":
            found.append("")
        else:
            found[-1] += character
    return [member.strip() for member in found if member.strip() not in ("", PRIVATE_FIELDS)]


def promises(line: str) -> Iterator[str]:
    """What a program may rely on in one line. A declaration that may grow is one promise for each member."""
    declaration = re.fullmatch(r"(.*?pub (?:enum|struct|trait) [^{]*) \{ (.*) \}", line)
    if not declaration:
        yield PARAMETER_NAME.sub("", line) if " fn " in line else line
        return
    head, body = declaration.groups()
    if "pub trait " in head:
        methods = [PARAMETER_NAME.sub("", method) for method in members(COMMENT.sub("", body))]
        # A new method needs a default, or the implementations in users' programs would break.
        required = sorted(method for method in methods if not method.endswith("{ ... }"))
        yield f"{head} requires {required}"
        yield from (f"{head} has {method}" for method in methods)
    elif "#[non_exhaustive]" in head or PRIVATE_FIELDS in body:
        yield head
        for member in members(body):
            # A variant that is marked so may get more fields, just as a struct may.
            variant = re.fullmatch(r"(#\[non_exhaustive\] \w+) \{ (.*) \}", member)
            parts = [f"{variant[1]} with {field}" for field in members(variant[2])] if variant else [member]
            yield from (f"{head} has {part}" for part in parts)
    else:
        yield line


def parse(listing: str) -> set[tuple[str, str]]:
    found: set[tuple[str, str]] = set()
    item = ""
    for line in filter(None, listing.splitlines()):
        if line.startswith(" "):
            found.update((item, promise) for promise in promises(line.strip()))
        else:
            item = line
            found.add((item, "the item itself"))
    return found


def breaks(older: str, newer: str) -> list[str]:
    return [f"{item} has lost: {promise}" for item, promise in sorted(parse(older) - parse(newer))]
