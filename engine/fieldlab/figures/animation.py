"""Captioned pictures as an animated GIF."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fieldlab.core.control import report
from fieldlab.core.files import SIGNATURE, written_whole
from fieldlab.figures import mosaic

GIF_WIDTH = 720
CAPTION_HEIGHT = 32
TRAINING_MILLISECONDS = 120
SWEEP_MILLISECONDS = 600  # cards need longer to be read
LAST_FRAME_MILLISECONDS = 1500
Frame = tuple[str, Image.Image]  # a caption and a picture


def grid_frames(captioned: Iterable[tuple[str, mosaic.Pixels]]) -> Iterator[Frame]:
    """Yield each set of tiles as a plain grid, with as many columns as the first has."""
    columns = None
    for caption, tiles in captioned:
        grid = Image.fromarray(mosaic.sheet(tiles, columns))
        columns = grid.width // (tiles.shape[2] + 1)
        zoom = max(1, round(GIF_WIDTH / grid.width))
        size = grid.width * zoom, grid.height * zoom
        yield caption, grid.resize(size, Image.Resampling.NEAREST)


def write_gif(frames: Iterable[Frame], path: Path, milliseconds: int, about: str = "") -> None:
    """Write the frames at the first one's size, each shown for this long."""
    from matplotlib.font_manager import findfont

    font = ImageFont.truetype(findfont("DejaVu Sans"), 18)  # Pillow's own font has no τ
    pictures: list[Image.Image] = []
    for caption, content in frames:
        report("Drawing frames", len(pictures), 0)
        size = pictures[0].size if pictures else (content.width, content.height + CAPTION_HEIGHT)
        picture = Image.new("RGB", size, "white")
        picture.paste(content, (0, CAPTION_HEIGHT))
        ImageDraw.Draw(picture).text((6, 6), caption, "black", font)
        pictures.append(picture.quantize(255, Image.Quantize.MAXCOVERAGE))
    durations = [milliseconds] * (len(pictures) - 1) + [LAST_FRAME_MILLISECONDS]
    with written_whole(path) as file:
        pictures[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=pictures[1:],
            duration=durations,
            loop=0,
            comment=f"{SIGNATURE} {about}",
        )
