"""The numbers that a request mentions, in digits or in English, Chinese or Japanese words."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from toolrig.models.guided.mentions import Mention

_MAX_NUMBERS = 200
_MAX_DIGITS = 4000

_DIGITS = re.compile(
    r"(?P<sign>[-−]\s?)?(?<![\d.])(?<![A-Za-z]{2})"
    r"(?P<digits>(?<![\[,])\d{1,3}(?:,\d{3})+(?!,?\d)(?:\.\d+)?|\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2}(?!\d))?|(?<!\w)\.\d+)"
    r"(?:\s?(?P<scale>%|percent|thousand|million|billion|[kM]\b|[千万萬億亿]))?"
)
_SCALES = {"%": -2, "percent": -2, "k": 3, "thousand": 3, "M": 6, "million": 6, "billion": 9}
_SCALES |= {"千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8}

_TO_NINE = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = {word: n for n, word in enumerate(f"{_TO_NINE} {_TEENS}".split())}
_UNITS |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
_UNITS |= {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "兩": 2, "两": 2}
_PLACES = {"hundred": 100, "十": 10, "百": 100, "千": 1000}
_GROUPS = {"thousand": 1000, "million": 10**6, "万": 10**4, "萬": 10**4}
_NUMERAL = "|".join(rf"\b{word}\b" if word.isascii() else word for word in _UNITS | _PLACES | _GROUPS)
# In these words 一 counts nothing.
_NUMERALS = re.compile(rf"(?!一[下些起般])(?:{_NUMERAL})(?:[ -]?(?:{_NUMERAL})){{0,20}}", re.IGNORECASE)


@lru_cache(maxsize=4)
def numbers(text: str) -> tuple[Mention, ...]:
    """Those in digits come first. Where there are two readings, as of `5%` or `8 - 3`, both are given."""
    text = "".join(map(_narrow, text))
    written = [each for found in islice(_DIGITS.finditer(text), _MAX_NUMBERS) for each in _readings(found)]
    spelled = (Mention(_spelled(found[0]), *found.span()) for found in _NUMERALS.finditer(text))
    return (
        *written,
        *(each for each in islice(spelled, _MAX_NUMBERS) if not any(map(each.overlaps, written))),
    )


def _readings(found: re.Match[str]) -> Iterator[Mention]:
    if len(found["digits"]) > _MAX_DIGITS:
        return
    size = Decimal(found["digits"].replace(",", ""))
    before = found.string[: found.start()][-1:]
    if not found["sign"] or (before.isascii() and before.isalpha()):
        values, start = [size], found.start("digits")
    elif before.isdigit() or found["sign"].endswith(" "):
        values, start = [size.copy_negate(), size], found.start("digits")  # A subtraction, a range or a dash.
    else:
        values, start = [size.copy_negate()], found.start()
    if found["scale"]:
        values += [value.scaleb(_SCALES[found["scale"]]) for value in values]
    for value in values:
        yield Mention(int(value) if value == int(value) else float(value), start, found.end())


def _narrow(character: str) -> str:
    """Full-width digits and signs as ASCII, one character for one. A full-width comma separates numbers."""
    narrow = unicodedata.normalize("NFKC", character)
    return narrow if len(narrow) == 1 and "！" <= character <= "～" and character != "，" else character


def _spelled(words: str) -> int:
    total = group = units = 0
    for word in re.findall(_NUMERAL, words.lower()):
        if word in _GROUPS:
            total, group, units = total + (group + units or 1) * _GROUPS[word], 0, 0
        elif word in _PLACES:
            group, units = group + (units or 1) * _PLACES[word], 0
        else:
            units = (units if word.isascii() else units * 10) + _UNITS[word]
    return total + group + units
