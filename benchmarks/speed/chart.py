"""Bar charts side by side, as one SVG."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

_LABELS, _PANEL, _LONGEST_BAR, _ROW, _TOP = 170, 240, 170, 44, 66
_OURS, _PEER, _INK = "#2563eb", "#64748b", "#0f172a"


@dataclass(frozen=True)
class Panel:
    title: str
    decimals: int
    bars: Mapping[str, tuple[float, float]]
    """For each row, the value bare and the value as on Lambda."""


def draw(panels: Sequence[Panel]) -> str:
    rows = list(panels[0].bars)
    width, height = _LABELS + _PANEL * len(panels), _TOP + _ROW * len(rows) + 40
    parts = [f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>']
    for at, row in enumerate(rows):
        weight = "normal" if at else "bold"
        parts.append(
            _text(_LABELS - 14, _TOP + at * _ROW + 20, row, f'text-anchor="end" font-weight="{weight}"')
        )
    for at, panel in enumerate(panels):
        parts += _panel(panel, _LABELS + at * _PANEL)
    for x, opacity, label in (
        (0, 0.4, "Pale: bare, in one process"),
        (_PANEL, 1, "With logger and AWS clients (toolrig also journals and invokes)"),
    ):
        parts += [
            _bar(_LABELS + x, height - 30, 14, _PEER, opacity),
            _text(_LABELS + x + 22, height - 18, label),
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{_INK}">',
            f"<title>{escape('; '.join(panel.title for panel in panels))}</title>",
            *parts,
            "</svg>\n",
        ]
    )


def _panel(panel: Panel, left: int) -> Iterator[str]:
    largest = max(value for pair in panel.bars.values() for value in pair)
    yield _text(left, 30, panel.title, 'font-weight="bold" font-size="14"')
    yield _text(left, 48, "Shorter is better", f'fill="{_PEER}" font-size="12"')
    for at, pair in enumerate(panel.bars.values()):
        for offset, opacity, value in zip((0, 16), (0.4, 1), pair, strict=True):
            top, length = _TOP + at * _ROW + offset, value / largest * _LONGEST_BAR
            yield _bar(left, top, length, _PEER if at else _OURS, opacity)
            yield _text(left + length + 6, top + 12, f"{value:,.{panel.decimals}f}", 'font-size="12"')


def _bar(x: float, y: float, length: float, colour: str, opacity: float) -> str:
    return (
        f'<rect x="{x}" y="{y}" width="{length:.1f}" height="14" rx="2" fill="{colour}" opacity="{opacity}"/>'
    )


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(text)}</text>'
