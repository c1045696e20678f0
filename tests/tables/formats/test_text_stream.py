import pytest

from covaria import read_table


@pytest.mark.parametrize(("word", "encoding"), [("Кварц", "cp1251"), ("黑曜石", "gbk")])
def test_another_script_is_never_read_as_western_letters(tmp_path, word, encoding):
    path = tmp_path / "table.csv"
    path.write_text(f"kind,Rb\na,1.5\n{word},2.5\n", encoding)
    with pytest.raises(ValueError, match=r"line 3.*`encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)["kind"].to_list() == ["a", word]
