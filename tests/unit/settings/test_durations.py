import pytest

from tfstage.errors import TfstageError
from tfstage.settings.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("500ms", 0.5),
        ("90s", 90),
        ("1h30m", 5400),
        ("1.5h", 5400),
        (" 1h 30m ", 5400),
        ("5 m", 300),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "-1s", "1h30", "1d", "1,5h", "s", "1e3s", "inf", "5M", "99999h"])
def test_other_text_is_refused(text):
    with pytest.raises(TfstageError, match="duration"):
        parse_duration(text)
