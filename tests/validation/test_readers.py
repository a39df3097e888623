import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from quietct.errors import QuietCTError
from quietct.validation import likert
from quietct.validation.scores import read_scores

# Scores with the means and SDs of the ErisNet paper's Table 5.
TABLE_5 = """reader,Q1,Q2,Q3,Q4,Q5,Q6,Q7,Q8,Q9
A,5,4,5,5,5,4,4,5,5
SD,5,5,5,5,4,5,4,4,5
Max,5,4,5,5,4,4,4,4,5
Ö,4,5,5,5,5,4,4,4,5
E,4,5,4,4,4,5,4,3,5
F,4,4,4,3,4,4,3,3,4
"""


@pytest.fixture
def results_of(tmp_path):
    def analyse(*contents):
        paths = [tmp_path / f"scores{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return likert.t_tests(likert.reader_means(read_scores(paths), "denoised"), 3)

    return analyse


def test_the_papers_table_5_is_reproduced(quietct, rows_of, tmp_path):
    (tmp_path / "scores.csv").write_text(TABLE_5, encoding="utf-8")
    assert quietct("readers", tmp_path / "scores.csv", "-o", tmp_path / "out") == 0
    rows = rows_of(tmp_path / "out/readers.csv")
    assert ",".join(rows[0]) == "question,mean,median,sd,iqr,se,ci_low,ci_high,t,p,p_holm,cohens_d"
    published = {
        "mean": [4.5, 4.5, 4.67, 4.5, 4.33, 4.33, 3.83, 3.83, 4.83],
        "sd": [0.55, 0.55, 0.52, 0.84, 0.52, 0.52, 0.41, 0.75, 0.41],
        "iqr": [1, 1, 0.75, 0.75, 0.75, 0.75, 0, 0.75, 0],
        "ci_low": [3.93, 3.93, 4.12, 3.62, 3.79, 3.79, 3.40, 3.04, 4.40],
        "t": [6.71, 6.71, 7.91, 4.39, 6.32, 6.32, 5.00, 2.71, 11.00],
        "cohens_d": [2.74, 2.74, 3.23, 1.79, 2.58, 2.58, 2.04, 1.11, 4.49],
    }
    for column, values in published.items():
        assert [row[column] for row in rows] == pytest.approx(values, abs=0.0051)
    p = [0.0011, 0.0011, 0.00052, 0.00708, 0.00146, 0.00146, 0.0041, 0.04219, 0.000108]
    assert [row["p"] for row in rows] == pytest.approx(p, rel=0.02)
    holm = [0.0078, 0.0078, 0.00417, 0.01415, 0.0078, 0.0078, 0.01231, 0.04219, 0.000972]
    assert [row["p_holm"] for row in rows] == pytest.approx(holm, rel=0.002)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffReader study, Q1 to Q9;;\r\n;;\r\n" + TABLE_5.replace(",", ";").replace("\n", ";;\r\n"),
        TABLE_5.replace(",", "\t").encode("utf-16"),
        TABLE_5.replace("reader", "Leser").replace("\n", "\r").encode("cp1252"),
        TABLE_5.lower().replace(",", ", ").replace("q1", "Question 1: overall"),
        "sep=;\n" + TABLE_5.replace(",", ";").replace(";4", ";4,0"),
        TABLE_5 + "G,,,n/a,-,,,,,\n\nMean,4.5,4.5,4.7,4.5,4.3,4.3,3.8,3.8,4.8\nSD,0.5,0.5\nScored in May\n",
        "\n".join(line.partition(",")[2] for line in TABLE_5.splitlines()),
        "\n".join(",".join(line.split(",")[::-1]) for line in TABLE_5.splitlines()),
        TABLE_5 + "Mittelwert,4.5,4.5,4.7,4.5,4.3,4.3,3.8,3.8,4.8\n",
    ],
    ids=["title", "utf-16", "windows", "typed", "decimal-commas", "footer", "no-names", "reversed", "any-footer"],
)
def test_a_table_as_people_save_it_gives_the_same_result(content, results_of):
    assert results_of(content) == results_of(TABLE_5)


def test_cases_are_averaged_within_a_reader_and_a_file_given_twice_counts_once(results_of):
    first, second = "reader,case,Q1\nA,1,5\na,2,4\nA,3,\nB,1,3\n", "reader,case,Q1\nC,1,2\nC,2,5\nC,3,5\n"
    [row] = results_of(first, second, first)
    assert (row["n"], row["mean"], row["sd"]) == pytest.approx((3, np.mean([4.5, 3, 4]), np.std([4.5, 3, 4], ddof=1)))


def test_scores_of_the_originals_are_kept_apart_under_any_heading(results_of):
    [row] = results_of("Reader,Method,Q1\nA,Original,2\nA,Denoised,4\nB,Original,3\nB,Denoised,5\n")
    assert row["mean"] == 4.5


@pytest.mark.parametrize(
    "content",
    [
        "Radiologist,Noise,Sharpness,Comment\nA,4,2,fine\nB,5,3,\n",
        "Q1 2026 review\nName,Image,Noise,Sharpness,Mean score\nA,1,4,2,3\nB,1,5,3,4\n",
    ],
)
def test_questions_may_have_names_of_their_own(content, results_of):
    rows = results_of(content)
    assert [(row["question"], row["mean"]) for row in rows] == [("noise", 4.5), ("sharpness", 2.5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\nreader,Q1,Q2\nA,4,4\nB,4,6\n", "row 5, column Q2: the score 6 is outside 1 to 5"),
        ("reader,Q1\nA,0\n", "row 2, column Q1: the score 0"),
        ("reader,Q1\nA,good\n", "row 2, column Q1: 'good' is not a plain number"),
        ("reader,Q1,Q2\nA,4,5,3\n", "row 2 has more cells"),
        ("reader,Q1\nA,4\n,5\n", "row 3, column reader: scores without a reader"),
        ("reader,case,Q1\nA,1,4\nA,1,5\n", "row 3, column Q1: this reader has already"),
        ("case,Q1\n1,4\n2,5\n", "which column names the reader"),
        ("reader,Q1,q1\nA,4,5\n", "two columns are Q1"),
        ('reader,Q1\n"A,4\nB,5\n', "row 2 has a misplaced quotation mark"),
        ("reader,question,score\nA,1,4\nA,2,5\n", "give each question a column"),
        ("reader,Q1\n", "no scores"),
        ("", "no header row"),
        (b"PK\x03\x04\x00\x00\x08\x00\x81", "not text"),
        (b"reader,Q1\n" + b"A,4\n" * 1_300_000, "larger than the limit"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_unclear_scores_are_refused_with_their_place_and_cause(content, cause, results_of):
    with pytest.raises(QuietCTError, match=cause):
        results_of(content)


def test_full_agreement_a_lone_score_and_no_score_give_no_p(quietct, rows_of, tmp_path):
    (tmp_path / "scores.csv").write_text("reader,Q1,Q2,Q3,Q4,Q5\nA,5,3,4,,4\nB,5,3,,,5\nC,5,3,,,5\n")
    assert quietct("readers", tmp_path / "scores.csv", "-o", tmp_path / "out") == 0
    *untested, tested = rows_of(tmp_path / "out/readers.csv")
    assert [row["mean"] for row in untested] == [5, 3, 4, None]
    assert {row[column] for row in untested for column in ("t", "p", "p_holm", "cohens_d")} == {None}
    assert tested["p_holm"] == tested["p"] == pytest.approx(0.0377, abs=1e-4)


def test_holm_equals_statsmodels():
    p_values = [0.02, 0.001, 0.6, 0.02, 0.011, 0.9, 0.012, 0.45]
    assert likert.holm(np.array(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_alpha_matches_krippendorffs_worked_example():
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    agreement = likert.agreement_on([[int(score) for score in unit] for unit in units])
    assert agreement["krippendorff_alpha"] == pytest.approx(0.849, abs=0.001)
    assert (agreement["same_score"], agreement["within_one_point"]) == pytest.approx((43 / 55, 52 / 55))
