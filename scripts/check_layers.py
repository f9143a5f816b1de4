"""Checks that each folder of src/ includes only itself and the layers below it, and that nodes stay apart."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Lowest first. Folders in one row do not include each other.
ROWS = [
    ["base"],
    ["arrow", "net", "store"],
    ["pdata"],
    ["opl", "sketch", "formats"],
    ["config"],
    ["engine"],
    ["nodes"],
    ["admin"],
    ["cli", "api"],
]
LEVELS = {folder: level for level, row in enumerate(ROWS) for folder in row}
NODE_KINDS = {"receivers", "processors", "exporters", "extensions"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def node_of(path: PurePosixPath) -> tuple[str, str] | None:
    """A node is one folder, or one .c file with its header, in nodes/KIND/."""
    match path.parts:
        case ("nodes", kind, name, *_) if kind in NODE_KINDS:
            return kind, name.partition(".")[0]
    return None


def fault(source: PurePosixPath, included: PurePosixPath) -> str | None:
    """Why `source` may not include `included`. Both are relative to src/."""
    own, other = source.parts[0], included.parts[0]
    if ".." in included.parts:
        return "write the path from src/"
    if other in LEVELS and other != own and LEVELS[other] >= LEVELS[own]:
        return f"{other}/ is not below {own}/"
    may_know_nodes = own == "cli" or source.parent == PurePosixPath("nodes")  # The latter holds the registry.
    if node_of(included) not in (None, node_of(source)) and not may_know_nodes:
        return "that is private to a node; share it through nodes/common/"
    return None


def faults(root: Path) -> Iterator[str]:
    for file in sorted(root.rglob("*.[ch]")):
        source = PurePosixPath(file.relative_to(root))
        if source.parts[0] not in LEVELS:
            yield f"{file}: is in no layer"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            included = source.parent / match[1] if (file.parent / match[1]).exists() else PurePosixPath(match[1])
            if (root / included).exists() and (reason := fault(source, included)):
                yield f"{file}:{number}: includes {match[1]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parents[1] / "src")) or None)
