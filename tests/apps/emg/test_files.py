from pathlib import Path

import numpy as np
import pytest
from jink.models.gestures.takes import repetitions_in
from jink.runtime.apps.emg.files.reading import read_all, read_takes
from jink.runtime.apps.emg.files.writing import EmgWriter
from jink.runtime.apps.emg.settings import CommandSettings
from jink.runtime.errors import InputError

STORED = Path(__file__).parents[2] / "stored" / "emg-1.csv"
CLEAN = STORED.read_text()
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def written(text, name="emg.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return read_takes(tmp_path / name)

    return written


def summary(takes):
    return [
        (
            take.times_s.tolist(),
            take.counts.tolist(),
            [(start, take.names[label] if label >= 0 else None) for start, _, label in take.runs()],
        )
        for take in takes
    ]


def each_line(change):
    return "".join(change(line.split(",")) + "\n" for line in CLEAN.splitlines())


def test_the_stored_file():
    ((times_s, counts, runs),) = summary(read_takes(STORED))
    assert times_s[:2] == [0, 0.005] and counts[1] == [-120, -119, -118, -117, -116, -115, -114, -113]
    assert runs == [(0, "rest"), (10, None), (20, "open hand")]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("rest", "REST", 5).replace("REST", "rest", 1),
        CLEAN.replace(",", " , "),
        "My arm, Tuesday,,,,,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,,,,,\n\n"),
        CLEAN.replace(HEADER, HEADER.upper().replace("CH", "Ch ")),
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace("rest", '"rest', 1),
        CLEAN.replace("rest", 'rest,"a note,\nof three\nlines"', 1),
        CLEAN + "0.150,3,-",
        CLEAN + "0.150" + ",3" * 7 + ",-",
        CLEAN + "0.150" + ",3" * 8 + ",open h",
        CLEAN + "0.150,3" + "\0" * 99,
        each_line(lambda cells: ",".join('"' + cell.replace(".", ",") + '"' for cell in cells)),
        each_line(lambda cells: ",".join(["", "note", *cells[::-1], "", ""])),
    ],
    ids=range(17),
)
def test_a_file_as_a_spreadsheet_saves_it_reads_the_same(read, text):
    assert summary(read(text)) == summary(read_takes(STORED))


def test_letter_case_makes_no_new_gesture_and_a_file_counts_once(read):
    takes = read(CLEAN.replace("rest", "REST").replace("open", "Open")) + read_all([STORED, STORED])
    assert {name: len(held) for name, held in repetitions_in(takes).items()} == {"rest": 2, "Open hand": 2}


def test_joined_files_and_pauses_break_the_signal(read):
    assert [len(take.counts) for take in read(CLEAN + CLEAN + CLEAN.replace("\n0.", "\n9."))] == [30] * 3


def test_the_uci_layout_is_resampled_by_its_clock(read):
    rows = [[ms, *[(ms - 128) / 1e5] * 8, ms // 100] for ms in range(1, 250) if ms % 7]
    header = "time\t" + "".join(f"channel{number}\t" for number in range(1, 9)) + "class\r\n"
    ((times_s, counts, runs),) = summary(
        read(header + "".join("\t".join(map(str, row)) + "\r\n" for row in rows))
    )
    assert times_s == pytest.approx(np.arange(1, 250, 5) / 1000)
    assert [row[0] for row in counts[:5]] == [-127, -122, -117, -112, -108]
    assert runs == [(0, None), (20, "rest"), (40, "fist")]


def test_the_headerless_layouts(read):
    assert summary(read("0.5," * 7 + "-1\n", "D4M8T1.csv")) == [([0], [[64] * 7 + [-128]], [(0, "fist")])]
    assert summary(read("1," * 8 + "0\n" + "2," * 8 + "7", "7.txt"))[0][2] == [(0, "rest"), (1, "fist")]


def test_a_headerless_files_first_row_decides_nothing_alone(read):
    (take,) = read("\N{MINUS SIGN}1," * 8 + "\n" + "2," * 8 + "7")
    assert take.counts[0].tolist() == [-1] * 8 and summary([take])[0][2] == [(0, None), (1, "fist")]
    for first in ("1,,1,1,1,1,1,1,0", ",1,1,1,1,1,1,1,0"):
        with pytest.raises(InputError, match=r"line 1, column .: '' is not a number"):
            read(first + "\n" + "2," * 8 + "7")


@pytest.mark.parametrize("start", ["3,600.", "3.600,", "3\N{NO-BREAK SPACE}600,", "3'600."])
def test_the_times_of_a_long_recording_may_be_grouped_in_thousands(read, start):
    (take,) = read(CLEAN.replace(",", ";").replace("\n0.", "\n" + start))
    assert take.times_s[:2].tolist() == [3600, 3600.005]


def test_milliseconds_grouped_like_decimals_are_refused(read):
    header = "time\t" + "".join(f"channel{number}\t" for number in range(1, 9)) + "class\n"
    with pytest.raises(InputError, match="thousands separator"):
        read(header + "".join(f"{ms:,}" + "\t0" * 9 + "\n" for ms in range(1200)))


@pytest.mark.parametrize("name", ["open  hand", "ferme\u0301", "\U0001f64b\u200d\u2640", "a\xa0b", "Größe"])
def test_any_name_in_the_settings_is_found_again_in_a_recording(read, name):
    (take,) = read(CLEAN.replace("open hand", name))
    assert CommandSettings(drive=name).by_gesture()[take.names[-1].casefold()] == "drive"


def test_a_folder_is_refused_with_the_way_to_name_its_files(tmp_path):
    with pytest.raises(InputError, match=r"is a folder.*\*\.csv"):
        read_takes(tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no EMG"),
        (HEADER, "no row"),
        (CLEAN.replace("ch8", "ch7"), "line 1 is neither"),
        (CLEAN.replace("-120", "oops"), "line 3, column 2: 'oops'"),
        (CLEAN.replace("-120", ""), "line 3, column 2"),
        (CLEAN.replace("-120", "nan"), "row 2 is not finite"),
        (CLEAN.replace("-120", "2047"), "reaches 2047"),
        (CLEAN.replace("\n0.", "\n"), "t in seconds"),
        ("\n".join([HEADER, *ROWS[::4]]), "0.02 s a row"),
        ("\n".join([HEADER, *ROWS[::-1]]), "in order"),
        (CLEAN.replace("rest", "\x1b[2J"), "control character"),
        ("\n".join(ROWS[10:20]).replace("-", "-0."), "add the header"),
        (CLEAN.replace("rest", "rest" * 99, 1), "shorten it"),
    ],
    ids=range(13),
)
def test_bad_files_are_refused_with_the_cause(read, text, words):
    with pytest.raises(InputError, match=f"emg.csv: .*{words}"):
        read(text)


@pytest.mark.parametrize("odd", ["", HEADER, "oops"])
def test_an_odd_line_in_a_later_block_is_passed_over_or_named(read, monkeypatch, odd):
    monkeypatch.setattr("jink.runtime.common.csv_reader._BLOCK_LINES", 4)
    text = "\n".join([HEADER, *ROWS[:9], *[odd] * 8, *ROWS[9:]])
    if odd == "oops":
        with pytest.raises(InputError, match="line 11, column 1"):
            read(text)
    else:
        assert summary(read(text)) == summary(read_takes(STORED))


def test_rows_are_on_disk_at_once_and_nothing_is_written_over(tmp_path):
    path = tmp_path / "new.csv"
    with EmgWriter(path, []):
        pass
    assert not path.exists()
    with EmgWriter(path, ['a "b", c']) as writer:
        writer.write(np.array([0, 0.005]), np.full((2, 8), -128, np.int8), [None, 'a "b", c'])
        assert summary(read_takes(path)) == [([0, 0.005], [[-128] * 8] * 2, [(0, None), (1, 'a "b", c')])]
    with pytest.raises(InputError, match="exists"):
        EmgWriter(path, [])
    with pytest.raises(InputError, match="spreadsheet"):
        EmgWriter(tmp_path / "other.csv", ["=1+1"])


@pytest.mark.parametrize("per_second", [1, 1000, 10**6, 10**9])
def test_the_myo_loggers_bursts_are_timed_by_count(read, per_second):
    counts = np.random.default_rng(0).integers(-128, 128, (400, 8))
    arrivals_s = np.repeat(np.cumsum(np.tile([0.001, 0.002, 0.014, 0.023], 50)), 2) - 0.001
    arrivals_s[200:] += 3  # the link dropped
    rows = [
        f"{(1_500_000_000 + t) * per_second:f}," + ",".join(map(str, row))
        for t, row in zip(arrivals_s, counts)
    ]
    takes = read("\n".join(["timestamp," + ",".join(f"emg{n}" for n in range(1, 9)), *rows]))
    assert [take.counts.tolist() for take in takes] == [counts[:200].tolist(), counts[200:].tolist()]
    for take, start_s in zip(takes, (0, 4)):
        np.testing.assert_allclose(take.times_s - 1_500_000_000, start_s + np.arange(200) / 200, atol=1e-5)


@pytest.mark.parametrize("mark", ",.")
def test_microseconds_that_a_spreadsheet_has_grouped(read, mark):
    rows = [f"{10**15 + 5000 * n:,}".replace(",", mark) + ";1" * 8 for n in range(30)]
    (take,) = read("\n".join(["Timestamp;" + ";".join(f"EMG {n}" for n in range(1, 9)), *rows]))
    assert take.times_s[-1] == pytest.approx(10**9 + 0.145, abs=1e-6)


def test_a_real_file_of_the_myo_logger(data):
    path = data / "faults" / "myo_logger.csv"
    (take,) = read_takes(path)
    assert np.array_equal(take.counts, np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:])
    np.testing.assert_allclose(take.times_s - 1_500_000_000, np.arange(408) / 200, atol=1e-6)
