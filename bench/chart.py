"""Draws CPU time per record as an SVG bar chart, in colours that read on white and on black."""

from collections.abc import Iterator, Mapping

from bench.measure import Result

CAPTIONS = {
    "main": "Route OTLP to OTLP and OTAP",
    "forward-otlp": "Forward OTLP",
    "rename-otlp": "Rename an attribute, OTLP",
    "regex-otlp": "Filter by regex, OTLP",
    "route-otap": "Route OTAP",
    "gzip-https": "gzip in, gzip and TLS out",
}
ENGINES = {"weir": ("weir", "#1f8fe5"), "df_engine": ("df_engine", "#d08a2e"), "collector": ("Collector", "#8f97a1")}
TITLE = "CPU nanoseconds per log record (less is better)"
TEXT_COLOUR = "#747c86"
WIDTH, BARS_LEFT, BARS_WIDTH, LEGEND_STEP = 720, 205, 460, 105
TOP, BAR_HEIGHT, BAR_STEP, GROUP_GAP = 56, 11, 14, 14


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{words}</text>'


def _bar(x: float, y: float, width: float, engine: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" rx="2" fill="{ENGINES[engine][1]}"/>'


def _costs(row: Mapping[str, Result]) -> dict[str, float]:
    """Of the engines whose output was right."""
    right = {engine: row[engine].figures for engine in ENGINES if engine in row and not row[engine].fault}
    return {engine: figures.cpu_ns_per_item for engine, figures in right.items() if figures}


def _group(top: int, caption: str, costs: Mapping[str, float], scale: float) -> Iterator[str]:
    yield _text(BARS_LEFT - 10, top + len(costs) * BAR_STEP / 2 + 3, caption, ' text-anchor="end"')
    for place, (engine, cost) in enumerate(costs.items()):
        y = top + place * BAR_STEP
        yield _bar(BARS_LEFT, y, cost * scale, engine)
        yield _text(BARS_LEFT + cost * scale + 6, y + BAR_HEIGHT - 1, f"{cost:,.0f}", ' font-size="11"')


def draw(table: Mapping[str, Mapping[str, Result]]) -> str:
    """`table` holds each workload's result for each engine. Workloads that have no caption are left out."""
    groups = {caption: _costs(table[name]) for name, caption in CAPTIONS.items() if name in table}
    scale = BARS_WIDTH / max((cost for costs in groups.values() for cost in costs.values()), default=1)
    shapes = [_text(BARS_LEFT, 16, TITLE, ' font-weight="600"')]
    for place, engine in enumerate(each for each in ENGINES if any(each in costs for costs in groups.values())):
        x = BARS_LEFT + place * LEGEND_STEP
        shapes += [_bar(x, 28, BAR_HEIGHT, engine), _text(x + BAR_HEIGHT + 6, 38, ENGINES[engine][0])]
    top = TOP
    for caption, costs in groups.items():
        shapes += _group(top, caption, costs, scale)
        top += len(costs) * BAR_STEP + GROUP_GAP

    frame = f'width="{WIDTH}" height="{top}" viewBox="0 0 {WIDTH} {top}"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{TEXT_COLOUR}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {frame} {style}>'
    return "\n".join([head, f"<title>{TITLE}</title>", *shapes, "</svg>\n"])
