"""Pictures' classes and their split, from their folders, a table beside them, or their names."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import counted
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions

# Such as train, training_set, seg_test, "Validation Images" and test1.
PART = re.compile(
    r"(?:.*[\W_])?(train|test|val)(?:ing|id|idation)?[\W_]?(?:set|data|dataset|images?|imgs)?\d*",
    re.I,
)
LABELS_NAME = re.compile("label|class|train|test|val|annot|meta|truth|target", re.I)


def with_labels(raw: Raw, options: ReadOptions) -> Raw:
    """Every picture stays, in its place. One that has no class gets ""."""
    parts, folders = _parts_and_folders(raw.names)
    labels = _classes_by_folder(parts, folders)
    if labels is None or options.label:
        by_table = _classes_by_table(raw, options)
        labels = labels if by_table is None else by_table
    if labels is None and (labels := classes_by_first_word(raw.names)) is not None:
        raw.notes.append("The classes are the first words of the files' names.")
    return replace(raw, y=labels)


def with_split(raw: Raw) -> Raw:
    """Pictures that have no class, where others do, are set aside."""
    if not (raw.pictures and raw.names):
        return raw
    parts = np.array(_parts_and_folders(raw.names)[0])
    kept = np.ones(len(parts), bool) if raw.y is None else raw.y != ""
    if aside := [name for name, keep in zip(raw.names, kept, strict=True) if not keep]:
        raw.notes.append(f"{counted(len(aside), 'picture')} without a class set aside.")
        raw.skipped += [f"{name}: it has no class" for name in aside]
    test = kept & (parts == "test")
    if not test.any():
        test = kept & (parts == "val")
    train = kept & ~test
    if not (test.any() and train.any()):
        return replace(raw, x=raw.x[kept], y=None if raw.y is None else raw.y[kept])
    split = replace(raw, x=raw.x[train], x_test=raw.x[test])
    return split if raw.y is None else replace(split, y=raw.y[train], y_test=raw.y[test])


def classes_by_first_word(names: Sequence[str]) -> Array | None:
    """Such as cat.1.jpg and dog.1.jpg."""
    words = [re.split(r"[._\- ]", name.rpartition("/")[2])[0] for name in names]
    return np.array(words) if 2 <= len(set(words)) <= len(names) / 3 else None


def _parts_and_folders(names: Sequence[str]) -> tuple[list[str], list[tuple[str, ...]]]:
    """For each picture "train", "test", "val" or "", and the other folders that it lies in."""
    folders = [tuple(name.split("/")[:-1]) for name in names]
    found = {path: _part_of(path) for path in set(folders)}
    parts = {part for part, _ in found.values()}
    if "train" not in parts or not parts & {"test", "val"}:  # a train may be a class
        return [""] * len(names), folders
    return [found[path][0] for path in folders], [found[path][1] for path in folders]


def _part_of(path: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    for depth, folder in enumerate(path):
        if match := PART.fullmatch(folder):
            return match[1].lower(), path[:depth] + path[depth + 1 :]
    return "", path


def _classes_by_folder(parts: list[str], folders: list[tuple[str, ...]]) -> Array | None:
    """In each part, the class is the first folder at which the pictures' paths divide."""
    pairs = set(zip(parts, folders, strict=True))
    depths = {}
    for part in set(parts):
        paths = [path for own, path in pairs if own == part]
        depth = 0
        while len({path[depth] for path in paths if len(path) > depth}) == 1:
            depth += 1
        depths[part] = depth
    main = "train" if "train" in depths else ""
    classes = {p[depths[main]] for part, p in pairs if part == main and len(p) > depths[main]}
    if not classes:
        return None

    def class_of(part: str, path: tuple[str, ...]) -> str:
        if len(path) > depths[part]:
            return path[depths[part]]
        return path[-1] if part != main and path and path[-1] in classes else ""

    found = {pair: class_of(*pair) for pair in pairs}
    return np.array([found[pair] for pair in zip(parts, folders, strict=True)])


def _classes_by_table(raw: Raw, options: ReadOptions) -> Array | None:
    """From tables such as labels.csv, which have a column of the pictures' names."""
    if not raw.tables or (options.label or "").lower() == "none":
        return None
    labels = [""] * len(raw.names)
    for file, content in raw.tables.items():
        found = _read_labels(file, content, raw.names, options)
        for index, label in found.items():
            labels[index] = label
        if found:
            raw.notes.append(f"The classes come from {file} (see --label).")
    return np.array(labels) if any(labels) else None


def _read_labels(
    file: str, content: bytes, names: Sequence[str], options: ReadOptions
) -> dict[int, str]:
    from fieldlab.data.columns import named_label
    from fieldlab.data.prepare import class_codes
    from fieldlab.data.readers.text_tables import read_text_table
    from fieldlab.data.readers.workbooks import read_workbook
    from fieldlab.data.sheet import Sheet

    places = _places(file, names)
    sheet = None
    with suppress(FieldlabError):  # some other table, or none
        if content.startswith(b"PK"):
            table = read_workbook(io.BytesIO(content), file, replace(options, header="no"))
        else:
            table = read_text_table(io.BytesIO(content), file)
        sheet = Sheet(table)
        if table.header and any(cell.casefold() in places for cell in table.header):
            sheet = Sheet(read_text_table(io.BytesIO(content), file, header="no"))
        elif content.startswith(b"PK") and not any(
            sheet.texts(name)[0].casefold() in places for name in sheet.cells
        ):
            sheet = Sheet(read_workbook(io.BytesIO(content), file, replace(options, header="yes")))
    if sheet is None or _is_ours(list(sheet.cells)):
        return {}
    matches = {
        name: [places.get(text.strip().replace("\\", "/").casefold()) for text in sheet.texts(name)]
        for name in list(sheet.cells)[:20]
    }
    naming = max(matches, key=lambda name: len(set(matches[name]) - {None}))
    others = [name for name in sheet.cells if name != naming]
    if 2 * len(set(matches[naming]) - {None}) < min(len(names), len(matches[naming])) or not others:
        return {}
    label = named_label(sheet, options) or (others[0] if len(others) == 1 else None)
    if label is None:
        raise Ambiguous(f"Which column of {file} holds the classes?", "label", [*others, "none"])
    classes, codes = class_codes(sheet.labels(label))
    pairs = zip(matches[naming], codes, strict=True)
    return {place: classes[code] for place, code in pairs if place is not None and code >= 0}


def _places(table: str, names: Sequence[str]) -> dict[str, int]:
    """Each picture's index, by every end of its path, with and without its ending.

    Of two pictures with one name, such as train/1.png and test/1.png, the one whose path is more
    like the table's wins.
    """
    words = set(re.findall(r"[^\W_]+", table.casefold()))
    paths = [PurePosixPath(name.casefold()) for name in names]
    places = {}
    for index in sorted(range(len(paths)), key=lambda i: len(words & set(paths[i].parts))):
        for path in (paths[index], paths[index].with_suffix("")):
            if path != paths[index] and not LABELS_NAME.search(table.rpartition("/")[2]):
                continue  # any table has a column of 1, 2, 3
            for depth in range(len(path.parts)):
                places["/".join(path.parts[depth:])] = index
    return places


def _is_ours(columns: list[str]) -> bool:
    """What `apply` writes names the pictures too, and our curves count from 0."""
    return (columns[0] == "sample" and bool(re.match("error$|p_|output_", columns[-1]))) or columns[
        :2
    ] == ["stage", "kind"]
