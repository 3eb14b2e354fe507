import bz2
import errno
import gzip
import lzma
import os
import stat
import threading

import pytest

from csvm.base.errors import CsvmError
from csvm.files.streams import check_outputs, reading, together, writing


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content=b"new"):
    with writing(str(path)) as stream:
        stream.write(content)


def test_the_old_file_stands_until_the_new_one_is_whole(tmp_path):
    write("out", b"old")
    with writing("out") as stream:
        stream.write(b"new")
        stream.flush()
        assert (tmp_path / "out").read_bytes() == b"old"
    assert (tmp_path / "out").read_bytes() == b"new" and os.listdir() == ["out"]


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt, MemoryError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    write("out", b"old")
    with pytest.raises(failure), writing("out") as stream:
        stream.write(b"half")
        raise failure
    assert (tmp_path / "out").read_bytes() == b"old" and os.listdir() == ["out"]


def test_overlapping_writers_leave_the_last_one_whole(tmp_path):
    with writing("out") as slow:
        slow.write(b"a" * 100_000)
        write("out", b"b" * 300_000)
        slow.write(b"a")
    assert (tmp_path / "out").read_bytes() == b"a" * 100_001 and os.listdir() == ["out"]


def test_a_replaced_file_keeps_its_permissions():
    write("out")
    os.chmod("out", 0o604)
    write("out")
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o604


def test_a_chain_of_links_is_followed_even_to_a_new_file(tmp_path):
    os.mkdir("elsewhere")
    os.symlink("target", "elsewhere/second")
    os.symlink("elsewhere/second", "first")
    write("first")
    assert os.path.islink("first") and (tmp_path / "elsewhere/target").read_bytes() == b"new"


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo("pipe")
    check_outputs(["pipe"], [])
    writer = threading.Thread(target=write, args=["pipe"], daemon=True)
    writer.start()
    assert (tmp_path / "pipe").read_bytes() == b"new"
    writer.join()
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


def test_an_open_descriptor_is_written_where_it_stands(tmp_path):
    with open("log", "wb", buffering=0) as log:
        log.write(b"before ")
        write(f"/dev/fd/{log.fileno()}")
        log.write(b" after")
    assert (tmp_path / "log").read_bytes() == b"before new after"


def test_the_longest_name_can_be_written():
    write("n" * 255)
    assert os.listdir() == ["n" * 255]


@pytest.mark.parametrize(
    "path", ["missing/out", "folder", "out/", "file/out", "loop", "n" * 300, "/dev/fd/987"]
)
def test_an_unwritable_output_is_found_before_any_work(path):
    os.mkdir("folder")
    os.symlink("loop", "loop")
    write("file")
    with pytest.raises(CsvmError, match=f"can't write {path}"):
        check_outputs([path], [])
    assert sorted(os.listdir()) == ["file", "folder", "loop"]


@pytest.mark.parametrize("alias", ["rows", "./rows", "soft", "hard"])
def test_an_input_is_not_an_output_under_any_name(alias):
    write("rows")
    os.symlink("rows", "soft")
    os.link("rows", "hard")
    with pytest.raises(CsvmError, match="both an input and an output"):
        check_outputs([alias], [None, "rows"])


def test_two_outputs_need_two_names_unless_they_are_a_device():
    check_outputs([os.devnull, os.devnull], [os.devnull])
    for outputs in (["out", "./out"], ["-", "-"]):
        with pytest.raises(CsvmError, match="two outputs"):
            check_outputs(outputs, [])


@pytest.mark.parametrize(
    "content",
    [
        b"# a: b\n" * 20_000 + b"1 1:2",
        b"#" + b"x" * 200_000 + b"\r1 1:2",
        b"1\n" * 32_767 + b"qid:1",
        b"1 1:2\n",
        b"\xef\xbb\xbf# about\r\n-1.5e3\tqid:1 2:1",
        b"1\n2\n+1 3:1\n",
        b"3:1 4:1\n",
    ],
    ids=lambda content: content[:12],
)
def test_a_data_file_is_not_replaced(content):
    write("rows", content)
    with pytest.raises(CsvmError, match="is a data file"):
        check_outputs(["rows"], [])
    with pytest.raises(CsvmError, match="is a data file"):
        write("rows")
    check_outputs(["rows"], [], for_rows="rows")


@pytest.mark.parametrize(
    "content", [b"", b"1\n-1\n", b"labels 1 2\n1 0.5 0.5\n", b"svm_type c_svc\nSV\n1 1:1\n"]
)
def test_predictions_and_models_may_be_replaced(content):
    write("out", content)
    check_outputs(["out"], [])


def failing(number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("content", [b"", b"new", b"longer than the old"])
@pytest.mark.parametrize(
    ("call", "number"),
    [
        ("os.replace", errno.EBUSY),
        ("csvm.files.replacement.Replacement._open_beside", errno.EACCES),
    ],
    ids=["a mount point", "an unwritable folder"],
)
def test_a_file_that_cannot_be_replaced_is_overwritten(
    tmp_path, monkeypatch, call, number, content
):
    write("out", b"the old")
    monkeypatch.setattr(call, failing(number))
    check_outputs(["out"], [])
    with writing("out") as stream:
        stream.write(content)
        stream.flush()
        assert (tmp_path / "out").read_bytes() == b"the old"
    assert (tmp_path / "out").read_bytes() == content and os.listdir() == ["out"]


def test_a_read_only_file_system_is_named(monkeypatch):
    write("out")
    monkeypatch.setattr(os, "access", lambda *arguments: False)
    monkeypatch.setattr(os, "open", failing(errno.EROFS))
    with pytest.raises(CsvmError, match="can't write out: Read-only file system"):
        check_outputs(["out"], [])


def test_a_file_that_does_not_reach_the_disk_replaces_nothing(tmp_path, monkeypatch):
    write("out", b"old")
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(CsvmError, match="can't write out"):
        write("out")
    assert (tmp_path / "out").read_bytes() == b"old" and os.listdir() == ["out"]


def test_files_written_together_all_appear_or_none_does():
    with pytest.raises(ValueError), together():
        write("first")
        raise ValueError
    assert not os.listdir()
    with together():
        write("first")
        write("second")
    assert sorted(os.listdir()) == ["first", "second"]


@pytest.mark.parametrize(("path", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_an_unreadable_input_is_named(path, cause):
    with pytest.raises(CsvmError, match=f"can't read {path}: {cause}"), reading(path):
        pass


each_compressor = pytest.mark.parametrize(
    ("name", "module"), [("rows.gz", gzip), ("rows.bz2", bz2), ("rows.XZ", lzma)]
)
TEXT = b"".join(b"%d 1:%d\n" % (row % 2, row**3) for row in range(300))


@each_compressor
@pytest.mark.parametrize("padding", [0, 4, 1 << 17])
def test_padded_parts_are_all_read(tmp_path, name, module, padding):
    (tmp_path / name).write_bytes(3 * (module.compress(TEXT) + bytes(padding)))
    with reading(name) as stream:
        assert stream.read() == 3 * TEXT


@each_compressor
@pytest.mark.parametrize("at", [0, 200])
def test_a_damaged_later_part_is_refused(tmp_path, name, module, at):
    good = module.compress(TEXT)
    bad = good[:at] + bytes([good[at] ^ 0x55]) + good[at + 1 :]
    (tmp_path / name).write_bytes(good + bad + good)
    with pytest.raises(CsvmError, match=f"can't read {name}"), reading(name) as stream:
        stream.read()


@each_compressor
def test_an_output_is_compressed_as_its_name_says(tmp_path, name, module):
    write(name, TEXT)
    write(f"again-{name}", TEXT)
    assert module.decompress((tmp_path / name).read_bytes()) == TEXT
    assert (tmp_path / name).read_bytes() == (tmp_path / f"again-{name}").read_bytes()
