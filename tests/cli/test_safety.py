"""Whatever happens to a command, the file that it was to write is whole, old or absent."""

import bz2
import io
import os
import pickle
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.support import blobs, write_rows

OLD = b"an older result\n"
WRITERS = {  # The output's name goes last.
    "train": ["-q", "rows"],
    "predict": ["-q", "rows", "model"],
    "scale": ["-l", "0", "rows", "-o"],
}
COPIES = io.DEFAULT_BUFFER_SIZE // 400  # Of the rows, for two buffers of labels.
each_writer = pytest.mark.parametrize("command", WRITERS)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_rows(folder / "rows", *blobs(rows=400))
    assert launch(folder, "train", "-q", "rows", "model").wait() == 0
    return folder


@pytest.fixture(autouse=True)
def folder(inputs, tmp_path):
    for name in ("rows", "model"):
        (tmp_path / name).write_bytes((inputs / name).read_bytes())
    (tmp_path / "out").write_bytes(OLD)
    return tmp_path


def as_in_the_foreground():
    """A shell starts its background jobs with these ignored, and commands respect that."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def launch(folder, command, *arguments, **more):
    return subprocess.Popen(
        [Path(sys.executable).with_name(f"csvm-{command}"), *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **more.pop("env", {})},
        preexec_fn=as_in_the_foreground,
        **{"stderr": subprocess.PIPE, **more},
    )


def wait_until(condition, child):
    deadline = time.monotonic() + 60
    while not condition():
        assert child.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def assert_untouched(folder):
    assert sorted(os.listdir(folder)) == ["model", "out", "rows"]
    assert (folder / "out").read_bytes() == OLD


def assert_one_line(done, *words):
    assert done.stderr.count("\n") == 1 and all(word in done.stderr for word in words), done.stderr


def predicting_midway(folder):
    """A prediction that has written some of its output, and waits for more rows."""
    child = launch(folder, "predict", "-q", "-", "model", "out", stdin=subprocess.PIPE)
    child.stdin.write((folder / "rows").read_bytes() * COPIES)
    child.stdin.flush()
    wait_until(lambda: any(path.stat().st_size for path in folder.glob(".*")), child)
    return child


def test_a_kill_while_writing_leaves_the_old_output(folder):
    with predicting_midway(folder) as child:
        child.kill()
    assert (folder / "out").read_bytes() == OLD


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGXCPU])
def test_a_signal_while_writing_leaves_no_stray_file(folder, number):
    with predicting_midway(folder) as child:
        child.send_signal(number)
        assert child.wait(30) == -number and child.stderr.read() == b""
    assert_untouched(folder)


def test_ctrl_c_stops_training_on_every_thread(folder):
    endless = ["-q", "-v", "5000", "--jobs", "2", "--predictions", "out", "-"]
    with launch(folder, "train", *endless, stdin=subprocess.PIPE) as child:
        child.stdin.write((ROOT / "data/letter.train").read_bytes())
        child.stdin.close()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert child.wait(30) == -signal.SIGINT and child.stderr.read() == b""
        finally:
            child.kill()
    assert_untouched(folder)


def test_a_signal_ends_a_call_that_never_returns_to_python(folder):
    script = """
import csvm.cli.running, click, hashlib
from csvm.files.streams import writing
def stuck():
    with writing("out"):
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
csvm.cli.running.run(click.Command("stuck", callback=stuck))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder) as child:
        try:
            wait_until(lambda: any(folder.glob(".*")), child)
            time.sleep(0.1)
            child.terminate()
            assert child.wait(30) == -signal.SIGTERM
        finally:
            child.kill()
    assert_untouched(folder)


@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_closed_standard_stream_loses_no_model(csvm, folder, closed):
    csvm("train", "rows", "out", preexec_fn=lambda: os.close(closed))
    assert (folder / "out").read_bytes() == (folder / "model").read_bytes()


def test_rows_for_a_closed_standard_output_are_a_failure(csvm):
    done = csvm("scale", "rows", status=1, preexec_fn=lambda: os.close(1))
    assert_one_line(done, "can't write standard output")


def test_a_failed_scaling_keeps_the_range_file_that_matches_its_output(csvm, folder):
    csvm("scale", "-s", "out", "-o", "/dev/full", "rows", status=1)
    assert_untouched(folder)


@each_writer
def test_ctrl_c_during_start_up_prints_no_traceback(folder, tmp_path_factory, command):
    stand_ins = tmp_path_factory.mktemp("imports")
    (stand_ins / "click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    env = {
        "PYTHONPATH": os.pathsep.join([str(stand_ins), *filter(None, [os.getenv("PYTHONPATH")])])
    }
    with launch(folder, command, *WRITERS[command], "out", env=env) as child:
        assert child.stderr.read() == b""
    assert child.returncode == -signal.SIGINT  # Which a shell reports as 130.


@each_writer
def test_a_file_size_limit_leaves_the_old_file(csvm, folder, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    quiet_python = {"PYTHONDONTWRITEBYTECODE": "1"}
    done = csvm(command, *WRITERS[command], "out", status=1, preexec_fn=limit, env=quiet_python)
    assert_one_line(done, "can't write out", "too large")
    assert_untouched(folder)


@each_writer
def test_a_full_device_is_reported_and_not_replaced(csvm, command):
    assert_one_line(csvm(command, *WRITERS[command], "/dev/full", status=1), "/dev/full", "space")
    assert stat.S_ISCHR(os.stat("/dev/full").st_mode)


def test_result_lines_that_cannot_be_written_are_a_failure(folder):
    with (
        open("/dev/full", "wb") as full,
        launch(folder, "predict", "rows", "model", os.devnull, stdout=full) as child,
    ):
        assert child.stderr.read() == b"ERROR: standard output: No space left on device\n"
    assert child.returncode == 1


def test_a_fault_late_in_the_test_file_leaves_the_old_output(csvm, folder):
    rows = (folder / "rows").read_text() * 60 + "1 1:x\n"
    assert_one_line(csvm("predict", "-", "model", "out", status=1, input=rows), "line 24001")
    assert_untouched(folder)


def test_two_runs_writing_one_path_leave_one_whole_file(csvm, folder):
    with predicting_midway(folder) as slow:
        csvm("predict", "rows", "model", "out")
        quick = (folder / "out").read_bytes()
    assert slow.returncode == 0 and quick.count(b"\n") == 400
    assert (folder / "out").read_bytes() == quick * COPIES
    assert sorted(os.listdir(folder)) == ["model", "out", "rows"]


@each_writer
def test_links_are_followed_and_the_umask_is_respected(csvm, folder, command):
    (folder / "link").symlink_to("target")
    csvm(command, *WRITERS[command], "link", umask=0o027)
    assert (folder / "link").is_symlink()
    assert stat.S_IMODE((folder / "target").stat().st_mode) == 0o640


def test_dev_stdout_appends_to_a_redirected_file(folder):
    with (folder / "out").open("ab") as log:
        assert launch(folder, "predict", *WRITERS["predict"], "/dev/stdout", stdout=log).wait() == 0
    written = (folder / "out").read_bytes()
    assert written.startswith(OLD) and written.count(b"\n") == 401


@each_writer
def test_a_closed_pipe_ends_the_command_quietly(folder, command):
    with launch(folder, command, *WRITERS[command], "-", stdout=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == 128 + signal.SIGPIPE


@each_writer
def test_an_unwritable_output_is_reported_before_any_row_is_read(csvm, folder, command):
    (folder / "rows").write_text("not a row\n")
    assert_one_line(csvm(command, *WRITERS[command], "absent/out", status=1), "write absent/out")


@each_writer
def test_an_output_that_is_an_input_is_refused(csvm, inputs, folder, command):
    (folder / "link").symlink_to("rows")
    assert_one_line(csvm(command, *WRITERS[command], "link", status=1), "input and an output")
    assert (folder / "rows").read_bytes() == (inputs / "rows").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "train model rows",
        "train absent rows",
        "predict model rows out",
        "predict out model rows",
        "predict rows out model",
        "scale -s rows out",
    ],
)
def test_swapped_arguments_destroy_nothing(csvm, inputs, folder, line):
    assert_one_line(csvm(*line.split(), status=1), "order of the arguments")
    assert_untouched(folder)
    for name in ("rows", "model"):
        assert (folder / name).read_bytes() == (inputs / name).read_bytes()


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def flip_a_weight(content):
    return content[:-500] + bytes([content[-500] ^ 1]) + content[-499:]


BAD_MODELS = {
    "cut short": lambda content: content[: len(content) // 2],
    "damaged": flip_a_weight,
    "not a model": lambda content: b"PK\3\4" + content,
    "other program": lambda content: pickle.dumps([1.0, 2.0]),
    "newer csvm": lambda content: pickle.dumps(pickle.loads(content) | {"version": 99}),
    "names code": lambda content: pickle.dumps(MakesFolder()),
}


@pytest.mark.parametrize("cause", BAD_MODELS)
def test_a_bad_model_is_refused_by_name(csvm, folder, cause):
    (folder / "model").write_bytes(BAD_MODELS[cause]((folder / "model").read_bytes()))
    done = csvm("predict", "rows", folder / "model", "out", status=1)
    assert_one_line(done, str(folder / "model"))
    assert cause in done.stderr.replace(str(folder), "")
    assert_untouched(folder)


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_model_has_standard_output_to_itself(csvm, folder, name):
    done = csvm("train", "rows", name, text=False)
    assert done.stdout == (folder / "model").read_bytes() and b"Options:" in done.stderr


def test_compressed_outputs_serve_as_inputs(csvm, folder):
    csvm("scale", "-o", "scaled.xz", "rows")
    csvm("train", "scaled.xz", "model.gz")
    assert "/400)" in csvm("predict", "scaled.xz", "model.gz", "out.bz2").stdout
    assert bz2.decompress((folder / "out.bz2").read_bytes()).count(b"\n") == 400


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("megabytes", [20, 45, 70, 100, 130, 160])
@pytest.mark.parametrize("command", ["train", "predict"])
def test_a_tight_address_space_ends_in_a_result_or_a_refusal(folder, command, megabytes):
    script = f"""
import resource, csvm.cli.{command} as command, joblib, numpy.random
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + {megabytes << 20}
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
command.main()
"""
    files = [ROOT / "data/letter.train", *["model"] * (command == "predict"), "out"]
    done = subprocess.run(
        [sys.executable, "-c", script, *files], cwd=folder, capture_output=True, text=True
    )
    assert not done.returncode or done.stderr.startswith("ERROR: "), done.stderr
    assert sorted(os.listdir(folder)) == ["model", "out", "rows"]
