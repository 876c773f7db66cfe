"""Pictures' classes and their split, from their folders, a table beside them, or their names."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from unicodedata import normalize

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import Cancelled
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions

# Such as train, training_set, seg_test, "Validation Images" and test1.
PART = re.compile(
    r"(?:.*[\W_])?(train|test|val)(?:ing|id|idation)?[\W_]?(?:set|data|dataset|images?|imgs)?\d*",
    re.I,
)
LABELS_NAME = re.compile("label|class|train|test|val|annot|meta|truth|target", re.I)


def with_labels(raw: Raw, options: ReadOptions) -> Raw:
    """Return the pictures with their classes. One that has none gets "", and keeps its place."""
    assert raw.names is not None
    names = raw.names.tolist()
    labels = _classes_by_folder(*_parts_and_folders(names))
    if options.wants_labels and (labels is None or options.label):
        by_table = _classes_by_table(raw, names, options)
        labels = labels if by_table is None else by_table
    if labels is None and (labels := classes_by_first_word(names)) is not None:
        raw.notes.append("The classes are the first words of the files' names (see --label).")
    return replace(raw, y=labels)


def with_split(raw: Raw) -> Raw:
    """Split pictures by their folders, and leave out those that lack a class."""
    if not raw.pictures or raw.names is None:
        return raw
    parts = np.array(_parts_and_folders(raw.names.tolist())[0])
    kept = np.ones(len(parts), bool) if raw.y is None else raw.y != ""
    raw.skipped += [f"{name}: it has no class" for name in raw.names[~kept]]
    test = kept & (parts == "test")
    if not test.any():
        test = kept & (parts == "val")
    train = kept & ~test
    if not (test.any() and train.any()):
        return replace(raw, x=raw.x[kept], y=None if raw.y is None else raw.y[kept])
    split = replace(raw, x=raw.x[train], x_test=raw.x[test])
    return split if raw.y is None else replace(split, y=raw.y[train], y_test=raw.y[test])


def classes_by_first_word(names: Sequence[str]) -> Array | None:
    """Return the classes in names such as cat.1.jpg and dog.1.jpg, if they have any."""
    words = [re.split(r"[._\- ]", name.rpartition("/")[2])[0] for name in names]
    return np.array(words) if 2 <= len(set(words)) <= len(names) / 3 else None


def _parts_and_folders(names: Sequence[str]) -> tuple[list[str], list[tuple[str, ...]]]:
    """Return each picture's "train", "test", "val" or "", and the other folders of its path."""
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
    """Return as each picture's class the first folder at which the paths of its part divide."""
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


def _classes_by_table(raw: Raw, names: list[str], options: ReadOptions) -> Array | None:
    """Return the classes from tables such as labels.csv, which have a column of pictures' names."""
    labels: dict[int, str] = {}
    for file, content in raw.tables.items():
        # A competition's sample submission has made-up answers.
        if "submission" not in file.lower() and (
            found := _read_labels(file, content, names, options, raw.skipped)
        ):
            labels |= found
            raw.options.add("label")
            raw.notes.append(f"The classes come from {file} (see --label).")
            raw.skipped = [line for line in raw.skipped if not line.startswith(f"{file}: ")]
    return (
        np.array([labels.get(i, "") for i in range(len(names))]) if any(labels.values()) else None
    )


def _read_labels(
    file: str, content: bytes, names: list[str], options: ReadOptions, skipped: list[str]
) -> dict[int, str]:
    """Return the class of each picture that this table names, by the picture's index."""
    from fieldlab.data.readers.formats import read_table
    from fieldlab.data.tables.columns import named_label
    from fieldlab.data.tables.sheet import Sheet

    places = _places(file, names)

    def place_of(cell: str) -> int | None:
        return places.get(normalize("NFC", cell).replace("\\", "/").removeprefix("./").casefold())

    try:
        table = read_table(io.BytesIO(content), file)
        first = next(row for row in table.top.values() if sum(map(bool, row)) > 1)
        header = "yes" if all(place_of(cell) is None for cell in first) else "no"
        sheet = Sheet(table, ReadOptions(header=header), None)
    except Cancelled:
        raise
    except Exception as error:  # the parsers raise many kinds
        if (
            "label" in file.lower()
            and file.lower().endswith(".csv")
            and isinstance(error, FieldlabError)
        ):
            raise FieldlabError(f"The classes in {file} cannot be read. {error}") from error
        return {}
    columns = list(sheet.cells)
    matches = {name: list(map(place_of, sheet.texts(name))) for name in columns[:20]}
    naming = max(matches, key=lambda name: len(set(matches[name]) - {None}))
    others = [name for name in columns if name != naming and not sheet.cells[name].is_empty]
    found = len(set(matches[naming]) - {None})
    if _is_ours(columns) or not others or 2 * found < min(len(names), len(matches[naming])):
        return {}
    label = named_label(sheet, options) or (others[0] if len(others) == 1 else None)
    if label is None:
        raise Ambiguous(f"Which column of {file} holds the classes?", "label", [*others, "none"])
    lost = (sheet.place(row) for row, place in enumerate(matches[naming]) if place is None)
    skipped += [f"{file}, {line}: no picture has its name" for line in lost]
    pairs = zip(matches[naming], sheet.labels(label).tolist(), strict=True)
    return {place: name for place, name in pairs if place is not None}


def _places(table: str, names: Sequence[str]) -> dict[str, int]:
    """Return each picture's index under every end of its path, with and without its ending.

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
    """Return whether Fieldlab wrote this table. Its answers name the pictures too."""
    is_answers = columns[0] == "sample" and bool(re.match("error$|p_|output_", columns[-1]))
    return is_answers or columns[:2] == ["stage", "kind"]
