"""Files of class names, as people save them."""

import pytest

from fieldlab.core.errors import FieldlabError
from fieldlab.feeding.class_names import read_class_names

NAMES = ("tench, Tinca tinca", "thé", "007")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "tench, Tinca tinca\r\n thé \r\n\r\n007"),
        ("a.csv", '"tench, Tinca tinca"\n"thé"\n"007"\n'),
        ("a.csv", '"tench, Tinca tinca",\nthé,\n007,\n,\n'),
        ("a.csv", "tench, Tinca tinca;;\nthé;;\n007;;\n"),
    ],
)
def test_names_come_back_as_typed(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_class_names(str(tmp_path / name), 3) == NAMES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "cat,furry\ndog,\nfox,\n", "Line 1 of a.csv has several columns"),
        ("a.txt", "0\tcat\n1\tdog\n2\tfox\n", "several columns"),
        ("a.json", '["cat",\n"dog",\n"fox"]', "JSON"),
        ("a.txt", "cat\ndog\0\nfox\n", "Line 2 of a.txt has a control character"),
        ("a.txt", "Name\ncat\ndog\nfox\n", r"4 names \(Name, cat"),
        ("a.txt", "", "0 names"),
    ],
)
def test_what_is_no_list_of_names_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(FieldlabError, match=message):
        read_class_names(str(tmp_path / name), 3)
