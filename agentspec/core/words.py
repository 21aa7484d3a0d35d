"""Split text into the words that a full-text index holds. They have only letters and digits."""

import re
import unicodedata

COMMON_WORDS = frozenset(
    re.findall(
        "[a-z]+",
        "a an and are as at be been but by can could did do does for from had has have how i if in into is "
        "it its me my of on or our please s should so t than that the their them then there these they this "
        "those to us was we were what when where which who why will with would you your",
    )
)
# Scripts written without spaces: Thai, kana, Han and Hangul.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_SIGNED_NAME = re.compile(r"\b([a-z])(\+\+|#)")
_WORD = re.compile(r"[^\W_]+")


def _pairs(run: re.Match[str]) -> str:
    text = run.group()
    return " " + " ".join(text[start : start + 2] for start in range(max(1, len(text) - 1))) + " "


def words_of(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _SIGNED_NAME.sub(lambda name: name[1] + ("sharp " if name[2] == "#" else "plusplus "), text)
    return _WORD.findall(_UNSPACED.sub(_pairs, text))
