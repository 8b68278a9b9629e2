import pytest

from tfstage.report.terminal.style import BOLD, GREEN, RED, paint, paint_diff, plain


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("é\ta\r\nb", "é\ta\nb"),
        ("over\rwritten", r"over\rwritten"),
        ("\x1b[2J\x1b]0;title\x07", r"\x1b[2J\x1b]0;title\x07"),
        ("\x9b2J\udcff", r"\x9b2J\udcff"),
    ],
)
def test_foreign_text_cannot_control_the_terminal(text, shown):
    assert plain(text) == shown


def test_a_diff_is_coloured_without_changing_its_words():
    diff = "  # t.a must be replaced\n-/+ resource {\n  ~ n = 1 - 2 # forces replacement\n  # (1 hidden)\n}"

    painted = paint_diff(diff)

    assert plain(painted) == diff
    headline, opening, attribute, hidden, _ = painted.split("\n")
    assert headline == paint("  # t.a must be replaced", BOLD)
    assert opening.startswith(f"{paint('-', RED)}/{paint('+', GREEN)}")
    assert attribute.endswith(f"1 - 2 {paint('# forces replacement', RED)}")
    assert hidden == "  # (1 hidden)"
