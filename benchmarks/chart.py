"""A bar chart of ratios, as SVG."""

from html import escape

LEFT, WIDTH, ROW = 220, 420, 30


def chart(title, ratios):
    scale, height = WIDTH / max(ratios.values()), ROW * len(ratios) + 70
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 70}" height="{height}" '
        'font-family="sans-serif" font-size="14" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top, end = 42 + ROW * row, round(ratio * scale)
        parts += [
            f'<text x="{LEFT - 10}" y="{top + 16}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{end}" height="22" fill="#3b7dd8"/>',
            f'<text x="{LEFT + end + 6}" y="{top + 16}">{ratio:.1f}×</text>',
        ]
    even = round(LEFT + scale)
    parts += [
        f'<path d="M{even} 38V{height - 26}" stroke="#222" stroke-dasharray="4 3"/>',
        f'<text x="{even}" y="{height - 10}" text-anchor="middle">1×</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
