"""Write ImageNet's classes and their words into the assets. It needs timm, which lists them."""

from pathlib import Path

from timm.data import ImageNetInfo

DATA = Path(__file__).parents[1] / "assets" / "fieldlab_assets" / "data"

info = ImageNetInfo("imagenet-1k")
classes = info.label_names()
words = [info.label_name_to_description(name).partition(",")[0] for name in classes]
for name, lines in (("classes", classes), ("names", words)):
    (DATA / f"imagenet-{name}.txt").write_text("\n".join(lines) + "\n", "utf-8")
