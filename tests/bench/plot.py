"""Draws the plots of docs/performance.md as SVG."""

import math

COLOURS = "#0072b2", "#d55e00", "#009e73"
WIDTH, HEIGHT = 150, 170
LEFT, TOP, RIGHT, BOTTOM = 50, 30, 20, 60
GREY = "#999"


def text(x, y, words, anchor="middle", colour="#222"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def line(points, colour, style=""):
    path = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def picture(width, height, parts):
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
                      f'height="{height}" font-family="sans-serif" font-size="12">',
                      '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>", ""])


def panel(sizes, title, series):
    values = [value for values in series.values() for value in values]
    linear = [max(values) * size / sizes[-1] for size in sizes]
    low = math.floor(math.log10(min(value for value in values + linear if value > 0)))
    high = math.ceil(math.log10(max(values)))

    def x_of(size):
        return WIDTH * math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0])

    def y_of(value):
        return HEIGHT * (high - math.log10(max(value, 10 ** low))) / (high - low)

    def curve(values):
        return zip(map(x_of, sizes), map(y_of, values))

    yield text(WIDTH / 2, -12, title)
    for mark in (10 ** power for power in range(low, high + 1)):
        yield line([(0, y_of(mark)), (WIDTH, y_of(mark))], "#ddd")
        yield text(-6, y_of(mark) + 4, f"{mark:,g}", "end")
    for size in sizes:
        yield text(x_of(size), HEIGHT + 18, f"{size:,}")
    yield line(curve(linear), GREY, 'stroke-dasharray="4"')
    for values, colour in zip(series.values(), COLOURS):
        yield line(curve(values), colour, 'stroke-width="2"')


def draw(sizes, unit, panels):
    """Draws costs against sizes, on logarithmic axes.

    panels maps each title to its series, and each of those to a value for each size.
    """
    step, height = LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM
    parts = []
    for number, (title, series) in enumerate(panels.items()):
        parts += [f'<g transform="translate({LEFT + number * step},{TOP})">',
                  *panel(sizes, title, series), "</g>"]
    legend = [*zip(series, COLOURS), (f"dashed: in proportion to the {unit}", GREY)]
    for number, (name, colour) in enumerate(legend):
        parts.append(text(LEFT + 70 * number, height - 12, name, "start", colour))
    return picture(step * len(panels), height, parts)


def draw_bars(title, names, groups):
    """groups maps each group's label to a value for each of the names."""
    left, longest, bar = 100, 380, 18
    scale = longest / max(value for values in groups.values() for value in values)
    parts, y = [text(left, 20, title, "start")], TOP
    for label, values in groups.items():
        parts.append(text(left - 8, y + bar + 4, label, "end"))
        for name, value, colour in zip(names, values, COLOURS):
            parts += [f'<rect x="{left}" y="{y}" width="{value * scale:.0f}" height="{bar - 2}" '
                      f'fill="{colour}"/>',
                      text(left + value * scale + 6, y + bar - 5, f"{value:.1f} {name}", "start")]
            y += bar
        y += bar
    return picture(left + longest + 100, y, parts)
