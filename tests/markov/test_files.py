"""Matrix files as people save them."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse

import hastings as hs
from hastings.errors import InputError

P = np.array([[0.5, 0.125, 0.375], [0.6, 0, 0.4], [0.25, 0.05, 0.7]])
BARE = "0.5,0.125,0.375\n0.6,0,0.4\n0.25,0.05,0.7\n"
NAMED = "from,rain,nice day,snow\nrain,0.5,0.125,0.375\nnice day,0.6,0,0.4\nsnow,0.25,0.05,0.7\n"
NUMBERED = ",1,2,3\n1,0.5,0.125,0.375\n2,0.6,0,0.4\n3,0.25,0.05,0.7\n"
NAMES = ["rain", "nice day", "snow"]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "chain.csv").write_bytes(text.encode())
        return hs.MarkovChain.read(tmp_path / "chain.csv", **options)

    return read


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


CHANGES = {
    "as it is": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": each_line(lambda line: ",".join(f'"{c.replace(".", ",")}"' for c in line.split(","))),
    "padded": lambda text: text.replace(",", " ,  "),
    "title and note": lambda text: f"Weather in 2020,,,\nYear,2020\n\n{text}\n,,,\nSource: table 3\n",
    "comments": lambda text: f"# made 2020-01-02, version 3\n{text}# 1, 2, 3, 4\n",
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "margins": each_line(lambda line: f",,{line},"),
    "trailing separator": each_line(lambda line: f"{line},"),
    "blank zero": lambda text: text.replace(",0,", ",,"),
    "dash for zero": lambda text: text.replace(",0,", ",-,"),
    "some fractions": lambda text: text.replace("0.125", "1/8").replace("0.25", "¼"),
    "some percentages": lambda text: text.replace("0.125", "12.5 %").replace("0.7", "70%"),
    "exponents": lambda text: text.replace("0.05", "5.0E-02"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("text", "states"),
    [(BARE, [0, 1, 2]), (NAMED, NAMES), (NUMBERED, [1, 2, 3]), ("1,2,3\n" + BARE, [1, 2, 3])],
    ids=["bare", "named", "numbered", "numeric header"],
)
def test_the_same_matrix_saved_in_many_ways(read, text, states, change):
    with warnings.catch_warnings(action="error"):
        chain = read(CHANGES[change](text))
    assert list(chain.states) == states
    assert_allclose(chain.matrix.astype(float), P, rtol=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "rain,nice day,snow\n" + BARE,
        "# rain,nice day,snow\n" + BARE,
        NAMED.partition("\n")[2],
        NAMED.removeprefix("from,"),
        ",to Snow,to Rain,to Nice  day\nrain,0.375,0.5,0.125\nnice day,0.4,0.6,0\nsnow,0.7,0.25,0.05\n",
        "snow,nice day,rain,from\n0.375,0.125,0.5,rain\n0.4,0,0.6,nice day\n0.7,0.05,0.25,snow\n",
        each_line(lambda line: line + ",a remark")(NAMED),
        each_line(lambda line: line + (",Total" if "from" in line else ",1"))(NAMED) + "Total,1.35,0.175,1.475,3\n",
        "".join(f"{k - 1 if k else ''},{line}\n" for k, line in enumerate(NAMED.splitlines())),
        '"rain" "nice day" "snow"\n"rain"   0.5 0.125 0.375\n"nice day" 0.6 0 0.4\n"snow"   0.25 0.05 0.7\n',
    ],
)
def test_labels_in_many_places(read, text):
    chain = read(text)
    assert chain.states == NAMES
    assert_allclose(chain.matrix, P)


def test_numbered_columns_in_another_order(read):
    assert_allclose(read(",3,1,2\n1,0.375,0.5,0.125\n2,0.4,0.6,0\n3,0.7,0.25,0.05\n").matrix, P)


@pytest.mark.parametrize("text", ["0,1\n1,0\n", "0,1\n0,1\n1,0\n", ",0,1\n0,0,1\n1,1,0\n", ",1\n1,\n", "0 1\n1 0"])
def test_zeros_and_ones_are_not_mistaken_for_labels(read, text):
    assert read(text).matrix.tolist() == [[0, 1], [1, 0]]


def test_fractions_stay_exact(read):
    assert read("3/4\t1/4\n1\t0\n").stationary.tolist() == [Fraction(4, 5), Fraction(1, 5)]


def test_what_is_assumed_is_said(read):
    with pytest.warns(UserWarning, match="percentages"):
        assert_allclose(read("50,12.5,37.5\n60,0,40\n25,5,70\n").matrix, P)
    with pytest.warns(UserWarning, match="same order"):
        assert read(NAMED.replace("rain,nice day,snow", "V1,V2,V3")).states == NAMES


def test_columns_that_sum_to_one_need_the_option(read):
    with pytest.raises(InputError, match=r"columns sum to 1.*columns=True \(--columns\)"):
        read("0.9,0.5\n0.1,0.5\n")
    assert_allclose(read("0.9,0.5\n0.1,0.5\n", columns=True).stationary, [5 / 6, 1 / 6])


def test_a_shortfall_that_fits_the_printed_digits_is_rescaled(read):
    with pytest.warns(UserWarning, match="0.9999, which fits the printed digits. Rescaled 1 of the 3 rows"):
        chain = read("0.3333,0.3333,0.3333\n0.5,0.25,0.25\n0.1667,0.1667,0.6666\n")
    assert_allclose(chain.stationary, [0.294145, 0.235316, 0.470538], atol=5e-7)


def test_counts_are_rescaled_on_request(read):
    assert_allclose(read("4,1,3\n3,0,2\n5,1,14\n", rescale=True).matrix, P)
    with pytest.raises(InputError, match="'1,200' could be a count in thousands"):
        read("1,200;300\n5;5\n", rescale=True)
    with pytest.raises(InputError, match="square"):
        read("4,1,3\n3,0,2\n5,1,14\n12,2,19\n", rescale=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.25,0.25\n0.3,0.3,0.3\n0,0,1\n", r"Row 1 \(counting from 0\) sums to 0.9,"),
        ("0.3300,0.3300,0.3300\n0,1,0\n0,0,1\n", "sums to 0.99,"),
        ("1/3,1/3\n0,1\n", "sums to 0.666"),
        (NAMED.replace("0.6,0,", "0.7,-0.1,"), "Row 'nice day' holds -0.1"),
        (NAMED.replace("0.125", "n/a"), "Line 2 holds 'n/a'"),
        (BARE.replace("0.6", "#DIV/0!"), "Line 2 holds '#DIV/0!'"),
        (BARE.replace("0.125", "NaN"), "Line 1 holds 'NaN'"),
        (BARE.replace(",0,", ","), "Line 2 has 2 cells, but line 1 has 3"),
        (BARE.partition("\n")[2], "2 rows of 3 numbers"),
        (BARE + "0.2,0.3,0.5\n", "4 rows of 3 numbers"),
        (NAMED.rpartition("snow,")[0], "column 'snow' has no row"),
        (NAMED.replace("\nsnow", "\nsleet"), "row 'sleet' has no column"),
        (NAMED.replace("\nsnow", "\nrain"), "Two rows are labelled 'rain'"),
        ("  rain nice day\n[1,] 0.5 0.5\n[2,] 1 0\n", "Line 1 names 3 columns, not 2"),
        ("", "no rows of numbers"),
    ],
)
def test_a_refusal_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, P)),
        ("a.npy", lambda path: np.save(path, P.astype(np.float32))),
        ("a.npz", lambda path: np.savez(path, P)),
        ("a.npz", lambda path: np.savez_compressed(path, P=P, other=np.eye(2), states=NAMES)),
        ("a.npz", lambda path: sparse.save_npz(path, sparse.csc_array(P))),
        ("a.mtx", lambda path: io.mmwrite(path, P)),
        ("a.mtx", lambda path: io.mmwrite(path, sparse.coo_array(P))),
        ("a.txt", lambda path: np.savetxt(path, P, header="a chain")),
    ],
)
def test_array_files_whole_and_cut_short(tmp_path, name, save):
    save(path := tmp_path / name)
    matrix = hs.MarkovChain.read(path).matrix
    assert_allclose(matrix.toarray() if sparse.issparse(matrix) else matrix, P, rtol=1e-6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=name):
        hs.MarkovChain.read(path)


def test_files_that_cannot_be_read(tmp_path):
    np.save(tmp_path / "objects.npy", P.astype(object))
    np.savez(tmp_path / "two.npz", a=P, b=P)
    (tmp_path / "wide.csv").write_text(NAMED, encoding="utf-16")
    for name, message in [("objects.npy", "object"), ("two.npz", "'P'"), ("wide.csv", "UTF-8"), ("no.csv", "No such")]:
        with pytest.raises(InputError, match=message):
            hs.MarkovChain.read(tmp_path / name)


def test_a_header_that_claims_too_much_is_refused_at_once(tmp_path):
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix array real general\n1000000 1000000\n1\n")
    with pytest.raises(MemoryError, match="TB"):
        hs.MarkovChain.read(tmp_path / "a.mtx")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (
            "> P\n     rain  fair  snow\n[1,] 0.50 0.125 0.375\n[2,] 0.60 0.000 0.400\n[3,] 0.25 0.050 0.700\n",
            "rain fair snow",
        ),
        ("  [,1]  [,2]  [,3]\na 0.50 0.125 0.375\nb 0.60 0.000 0.400\nc 0.25 0.050 0.700\n", "a b c"),
        ("     [,1]  [,2]  [,3]\n[1,] 0.50 0.125 0.375\n[2,] 0.60 0.000 0.400\n[3,] 0.25 0.050 0.700\n", "1 2 3"),
        ("  a b\n[1,] 0.5 0.125\n[2,] 0.6 0\n[3,] 0.25 0.05\n  c\n[1,] 0.375\n[2,] 0.4\n[3,] 0.7\n", "a b c"),
    ],
    ids=["column names", "row names", "no names", "wrapped"],
)
def test_a_matrix_as_r_prints_it(read, text, states):
    with warnings.catch_warnings(action="error"):
        chain = read(text.replace("  ", "\xa0 ", 2))  # as pasted from a web page
    assert list(map(str, chain.states)) == states.split()
    assert_allclose(chain.matrix, P)


@pytest.mark.parametrize("head", ["from,A,B,D\n", ",A,B,D\n", "A,B,D\n"])
def test_a_rating_table_with_no_row_for_default_is_offered_an_absorbing_state(read, head):
    with pytest.raises(InputError, match="absorbing state"):
        read(text := f"{head}A,0.9,0.08,0.02\nB,0.1,0.8,0.1\n")
    assert read(f"{text}D,0,0,1\n").stationary.tolist() == [0, 0, 1]


def test_a_data_frame_with_no_row_for_default_is_offered_one_too():
    frame = pytest.importorskip("pandas").DataFrame(P[:2], index=["A", "B"], columns=["A", "B", "D"])
    with pytest.raises(InputError, match="'D' has no row.*absorbing state"):
        hs.MarkovChain(frame)


RANDOM = np.random.default_rng(0).dirichlet(np.ones(7), 7)


@pytest.mark.parametrize(
    ("typed", "meant", "error"),
    [
        (RANDOM.astype(np.float32).tolist(), RANDOM, 2e-7),
        (RANDOM.astype(np.float32).astype(str).astype(float), RANDOM, 2e-7),
        (sparse.csr_array(RANDOM.round(4)), RANDOM, 4e-4),
        ([[0.33333] * 3] * 3, np.full((3, 3), 1 / 3), 1e-15),
    ],
)
def test_a_matrix_in_memory_is_rescaled_where_rounding_explains_it(typed, meant, error):
    with pytest.warns(UserWarning, match="Rescaled") as said:
        matrix = sparse.csr_array(hs.MarkovChain(typed).matrix).toarray()
    assert said[0].filename == __file__
    assert_allclose(matrix, meant, atol=error, rtol=0)
    assert_allclose(matrix.sum(axis=1), 1, rtol=1e-15)


@pytest.mark.parametrize("typed", [RANDOM * (1 - 1e-7), [[0.33333, 0.33333, 0.333]] * 3, [[4, 1], [2, 2]]])
def test_any_other_needs_rescale(typed):
    with pytest.raises(InputError, match="rescale=True"):
        hs.MarkovChain(typed)
    assert_allclose(hs.MarkovChain(typed, rescale=True).matrix, typed / np.sum(typed, axis=1, keepdims=True))


def test_rescaled_fractions_stay_exact_and_an_empty_row_is_refused():
    assert hs.MarkovChain([[Fraction(3), 1], [1, 0]], rescale=True).stationary[0] == Fraction(4, 5)
    with pytest.raises(InputError, match="Row 1 is all zeros"):
        hs.MarkovChain([[3, 1], [0, 0]], rescale=True)
