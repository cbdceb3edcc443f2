"""Run a command, and print an SVG picture of a terminal that shows its output.

This makes docs/run.svg, in a folder with the examples:

    python3 terminal_picture.py rankrun --nproc-per-node 4 --max-restarts 1 \\
        --hang-timeout 10s tutorial.py hang >run.svg
"""
import html
import shlex
import subprocess
import sys

FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 13, 7.9, 18, 16
MAX_COLUMNS = 100


def color_of(line: str) -> str:
    if line.startswith("$ "):
        return "#7ee787"
    if line.startswith("rankrun:     "):
        return "#9198a1"
    return "#f2cc60" if line.startswith("rankrun:") else "#e6edf3"


def main() -> None:
    output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, check=True).stdout
    lines = [line if len(line) <= MAX_COLUMNS else line[:MAX_COLUMNS - 3] + "..."
             for line in [f"$ {shlex.join(sys.argv[1:])}", *output.splitlines()]]
    width = round(max(map(len, lines)) * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
          f'width="{width}" height="{height}" font-family="monospace" font-size="{FONT_SIZE}">')
    print('<rect width="100%" height="100%" rx="8" fill="#161b22"/>')
    for row, line in enumerate(lines):
        print(f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + row * LINE_HEIGHT}" '
              f'fill="{color_of(line)}" xml:space="preserve">{html.escape(line)}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
