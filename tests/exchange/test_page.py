"""The offline page, as a file and in a browser."""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fieldlab as fl
from fieldlab.exporting.page.sheets import sprite_sheet
from fieldlab.figures.mosaic import filter_tiles
from fieldlab.mergeable import as_mergeable
from fieldlab.nn.metrics import error

SAVED = Path(__file__).parents[1] / "runs" / "saved"
MARKUP = "</script><img src=x>$title"
# A page in a frame has that frame's width, which may be less than any window's.
DRIVER = """<iframe width=%d height=%d srcdoc="%s"></iframe><pre></pre><script>
const frame = document.querySelector("iframe");
frame.onload = () => setTimeout(() => {
  const page = frame.contentDocument;
  const slider = page.querySelector("input[type=range]");
  const look = (wait) => new Promise((done) => setTimeout(() => {
    frame.contentWindow.paint();
    const box = slider.getBoundingClientRect();
    done({text: page.body.innerText, cards: page.querySelector("#cards").toDataURL(),
          fits: page.body.scrollWidth <= frame.width && box.bottom <= frame.height,
          images: page.images.length});
  }, wait));
  (async () => {
    const seen = [await look(600)];
    slider.value = 0.2;
    slider.dispatchEvent(new Event("input"));
    seen.push(await look(600));
    page.querySelector("button").click();
    seen.push(await look(0));
    document.querySelector("pre").textContent = JSON.stringify(seen);
  })();
}, 1000);
</script>"""


def content_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def sprite(sheet, index):
    image = np.asarray(Image.open(io.BytesIO(base64.b64decode(sheet["url"].split(",")[1]))))
    down, across = divmod(index, sheet["columns"])
    top = down * (sheet["height"] + 2 * sheet["margin"]) + sheet["margin"]
    left = across * (sheet["width"] + 2 * sheet["margin"]) + sheet["margin"]
    return image[top : top + sheet["height"], left : left + sheet["width"]]


@pytest.fixture(scope="module")
def page(tmp_path_factory, trained):
    path = tmp_path_factory.mktemp("page") / "page.html"
    fl.export(trained, path)
    return path


def test_the_page_says_what_a_real_merge_gives_and_replays_the_run(page, trained, digits):
    content = content_of(page)
    merged = fl.finish(fl.merge(trained, digits, fl.Cut(0.3), fl.MergeSettings(iterations=0)))
    before = error(trained.network, digits.probe)
    rise = 100 * (error(merged.network, digits.probe) / before - 1)
    assert content["stops"][30] == merged.network.sizes[0] < 40
    assert content["cuts"][str(content["stops"][30])]["cost"] == pytest.approx(rise, abs=0.01)
    frames = content["replay"]["frames"]
    assert frames[-1]["error"] == pytest.approx(before, rel=1e-4)
    tile = filter_tiles(trained.network.filters(0), trained.shape, "light")[7]
    np.testing.assert_array_equal(sprite(content["sheets"]["filters"], 7), tile)
    last = sprite(content["sheets"]["replay"], 40 * (len(frames) - 1) + 7)
    np.testing.assert_array_equal(last, tile)
    assert not re.search(r"https?:|file:", page.read_text("utf-8"))


def test_snapshots_that_are_given_are_replayed_even_without_the_data(tmp_path, digits):
    snapshots = list(fl.train(digits, fl.TrainSettings(hidden=6, iterations=3, seed=5)))
    run = replace(snapshots[-1], data=replace(digits.source, location=str(tmp_path / "gone.npz")))
    fl.export_page(run, tmp_path / "p.html", snapshots=snapshots[1:])
    content = content_of(tmp_path / "p.html")
    assert [frame["step"] for frame in content["replay"]["frames"]] == [1, 2, 3]
    assert "no data" in content["note"]
    assert not any(cut["sentence"] for cut in content["cuts"].values())


@pytest.mark.parametrize("kind", ["classify", "grow", "import", "graph"])
def test_every_kind_of_run_has_a_page(tmp_path, kind):
    run = fl.open_run(SAVED / f"2-{kind}.fieldlab")
    fl.export_page(run, tmp_path / "p.html", snapshots=())
    content = content_of(tmp_path / "p.html")
    assert content["stops"][-1] == as_mergeable(run).layers[0].units
    assert "replay" not in content


def test_pictures_that_do_not_compress_still_keep_to_their_bytes(random):
    noise = random.integers(0, 256, (50, 40, 40, 3), np.uint8)
    assert len(sprite_sheet(noise, 20_000)["url"]) <= 20_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("size", [(1280, 720), (390, 844)])
def test_in_a_browser_the_slider_and_the_replay_work_and_names_stay_text(tmp_path, size):
    rows = np.random.default_rng(0).random((60, 3)).round(3)
    table = tmp_path / "a<b>&amp;.csv" if os.name == "posix" else tmp_path / "a&amp;.csv"
    np.savetxt(table, rows, "%g", ",", header=f"{MARKUP},b,c", comments="")
    run = fl.finish(fl.train(fl.load_data(table), fl.TrainSettings(hidden=12, iterations=4)))
    fl.export_page(run, tmp_path / "p.html", tau=1)
    driver = tmp_path / "driver.html"
    source = html.escape((tmp_path / "p.html").read_text("utf-8"))
    driver.write_text("<meta charset=utf-8>" + DRIVER % (*size, source), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --virtual-time-budget=5000"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'user'}", driver.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    first, moved, replayed = json.loads(html.unescape(re.findall("<pre>(.*?)</pre>", dom)[-1]))
    left = content_of(tmp_path / "p.html")["stops"][20]
    assert "12 filters → 12" in first["text"]
    assert f"12 filters → {left} " in " ".join(moved["text"].split())
    assert "τ = 0.20" in moved["text"]
    assert "Training: step 0 of 4" in replayed["text"]
    assert len({first["cards"], moved["cards"], replayed["cards"]}) == 3
    assert MARKUP in first["text"]
    assert table.name in first["text"]
    assert first["fits"]
    assert first["images"] == 0
