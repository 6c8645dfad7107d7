import pytest
from surrogate_fields import BadInput
from surrogate_fields.tables import read_parameters, read_table


@pytest.mark.parametrize(
    "text",
    [
        "nu,Re\n0.25,1500\n-0.5,20\n",
        "\ufeffRe , NU\r\n1500, .25\r\n\r\n20,-5E-1\r\n,\r\n",
        "nu;Re\n0,25;1.500,0\n−0,5;20\n",
        "nu\tRe\t\n25%\t1 500\t\n-0.5\t2d1\t\n",
        "My sweep,,\n\nfile,nu,Re\n,m2/s,-\na.npy,0.25,1500\nb.npy,-0.5,20\nTotal,-0.25,1520\n",
        'sim,nu,Re,notes\n1,"-0,5",20,"second; 2"\n0,"0,25",1500,\n',
        ",nu,Re\n0,0.25,1500\n1,-0.5,20\n",
        "# nu,Re\n0.25,1500\n-0.5,20\n",
        "sep=;\nnu;Re\n0.25;1500\n-0.5;20\n",
        "nu   Re\n0.25 1500\n-0.5 20\n",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_parameters(tmp_path / "p.csv", ["nu", "Re"]).tolist() == [[0.25, 1500], [-0.5, 20]]
    assert len(read_table(tmp_path / "p.csv").names) == 2


def test_one_column_with_decimal_commas(tmp_path):
    (tmp_path / "p.csv").write_text("nu\n0,25\n1,5\n")
    assert read_parameters(tmp_path / "p.csv", ["nu"]).tolist() == [[0.25], [1.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('nu\n"1,500"\n20\n', "'1,500' under 'nu' on line 2"),
        ("nu;Re\n0,5;1.500\n", "'1.500' under 'Re' on line 2"),
        ("nu\nNaN\n1\n", "'NaN' under 'nu' on line 2"),
        ("nu,Re\n1,\n2,3\n", "'' under 'Re' on line 2"),
        ("nu,Re\n1,2,3\n", "more cells"),
        ("nu,nu\n1,2\n", "two columns"),
        ("1,2\n3,4\n", "no header"),
        ("mu\n1\n", "no column 'nu'"),
        ("", "no header"),
    ],
)
def test_what_cannot_be_read_is_named(text, cause, tmp_path):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_parameters(tmp_path / "p.csv", ["nu"])
