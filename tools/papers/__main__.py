"""Draws the figures of docs/papers.md and prints its tables: python -m tools.papers [--out FOLDER]."""

import argparse
from io import BytesIO
from pathlib import Path

from PIL import Image

from tools.papers import joho, sawada

PALETTE_COLOURS = 48  # Enough for lines and text, and a third of the bytes.


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.papers", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/figures"))
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for paper in (joho, sawada):
        for name, figure in paper.figures():
            picture = BytesIO()
            figure.savefig(picture, format="png", dpi=90)
            palette_image = Image.open(picture).convert("RGB").quantize(PALETTE_COLOURS, Image.Quantize.FASTOCTREE)
            palette_image.save(folder / f"{name}.png", optimize=True)
    print(f"\nThe figures are in {folder}.")


if __name__ == "__main__":
    main()
