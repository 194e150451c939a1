"""Makes the tutorial's pictures by following it on a terminal. Needs pyte, Pillow and DejaVu."""

import argparse
import sys
import tempfile
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = str(ROOT / "tests"), str(ROOT / "tests" / "views")

import tutorial  # noqa: E402

WIDTH, HEIGHT, MARGIN = 9, 18, 8  # of a cell, and around them all
DARK, LIGHT = ("#d8d8d8", "#16181d"), ("#202020", "#ffffff")
NAMED = {"brown": "#c4a000", "blue": "#3465a4", "cyan": "#06989a", "magenta": "#a347ba"}

# Blocks are drawn as rectangles, as terminals do, in eighths: left, top, right and bottom.
BLOCKS = (
    {"▀": (0, 0, 8, 4)}
    | {block: (0, 7 - i, 8, 8) for i, block in enumerate("▁▂▃▄▅▆▇█")}
    | {block: (0, 0, i + 1, 8) for i, block in enumerate("▏▎▍▌▋▊▉")}
)


def colour(name: str, default: str) -> str:
    if name == "default":
        return default
    return f"#{name}" if set(name) <= set("0123456789abcdef") else NAMED.get(name, name)


def render(screen: pyte.Screen, theme: tuple[str, str] = DARK) -> Image.Image:
    fonts = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", 15) for face in ("", "-Bold")]
    size = (screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, theme[1])
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            ink, paper = colour(cell.fg, theme[0]), colour(cell.bg, theme[1])
            ink, paper = (paper, ink) if cell.reverse else (ink, paper)
            x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            image.paste(paper, (x, y, x + WIDTH, y + HEIGHT))
            if cell.data in BLOCKS:
                left, top, right, bottom = BLOCKS[cell.data]
                corner = (x + left * WIDTH // 8, y + top * HEIGHT // 8)
                image.paste(ink, (*corner, x + right * WIDTH // 8, y + bottom * HEIGHT // 8))
            elif cell.data.strip():
                draw.text((x, y), cell.data, ink, fonts[cell.bold])
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "onnxview")
    parser.add_argument("--folder", type=Path, default=ROOT / "docs")
    options = parser.parse_args()
    program = options.program.resolve()
    with tempfile.TemporaryDirectory() as home, tutorial.open_demo(program, home) as terminal:
        for name in tutorial.follow(terminal):
            while terminal.read(0.5):
                pass
            render(terminal.screen).quantize(
                128, dither=Image.Dither.NONE, method=Image.Quantize.MAXCOVERAGE
            ).save(options.folder / name, optimize=True)


if __name__ == "__main__":
    main()
