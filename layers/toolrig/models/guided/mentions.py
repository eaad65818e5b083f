"""The numbers and phrases that occur in a request: what an argument's value may be chosen from."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

_MAX_WORDS = 7
_MAX_IDEOGRAPHS = 12
_MAX_DIGITS = 4000
_SHORTEST_CLAUSE = 3

_QUOTED = re.compile(
    r"「([^」]+)」|『([^』]+)』|“([^”]+)”|‘([^’]+)’|《([^》]+)》|`([^`]+)`|\"([^\"]+)\""
    r"|(?<![A-Za-z0-9])'((?:[^']|(?<=[A-Za-z])'(?=[a-z]))+)'(?![A-Za-z0-9])"
)
_HAN, _HIRAGANA, _KATAKANA = "\u3400-\u9fff々", "\u3041-\u309f", "\u30a0-\u30ff"
_UNSPACED = _HAN + _HIRAGANA + _KATAKANA
_LETTER = rf"[^\W{_UNSPACED}]"
# Chinese and Japanese have no spaces, so a value may start or end at any ideograph or hiragana.
_WORD = re.compile(
    rf"[{_HAN}{_HIRAGANA}]|[{_KATAKANA}]+"
    rf"|[#@/~]?{_LETTER}+(?:(?:[-./:@+^*=&?%~\\]+|['’](?!s\b)|(?<=\d),(?=\d{{3}})){_LETTER}+)*[+#=]*"
)
_CLAUSE_END = re.compile(r"[?!;。、，？！；：\n]|:\s")
_CLAUSE_BREAK = re.compile(r"[,.;?!]\s+(?:and\s+)?|\s+(?:and|then)\s+|[、。，；？！]\s*")
_LIST_JOINT = re.compile(r",?\s+(?:and|&)\s+(?:(?:in|for|of|at|to|the)\s+)?|\s*[、と和與与及跟]\s*")
_LIST_GOES_ON = re.compile(r"(?:\s?\w+)?(?:,\s*[^,]{1,30})*?,?\s+and\s")
_UNIT = re.compile(r"^\s?(?!and\b)[A-Za-z°/]+")
_AFTER_COLON = re.compile(r"(?::\s|：)\s*(\S.*)", re.DOTALL)

_DIGITS = re.compile(
    r"(?:(?<![\dA-Za-z)])(?P<sign>[-−]))?(?<![\d.])(?<![A-Za-z]{2})"
    r"(?P<digits>(?<![\[,])\d{1,3}(?:,\d{3})+(?!,?\d)(?:\.\d+)?|\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2}(?!\d))?|(?<!\w)\.\d+)"
    r"(?:\s?(?P<scale>%|percent|thousand|million|billion|[kKMB]\b|[千万萬億亿]))?"
)
_SCALES = {"%": -2, "percent": -2, "k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "billion": 9}
_SCALES |= {"千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: n for n, word in enumerate(f"{_SMALL} sixteen seventeen eighteen nineteen".split())}
_SPELLED |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
_SPELLED |= {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"兩": 2, "两": 2}
_PLACES = {"hundred": 100, "十": 10, "百": 100, "千": 1000}
_GROUPS = {"thousand": 1000, "million": 10**6, "万": 10**4, "萬": 10**4}
_NUMERAL = "|".join(rf"\b{word}\b" if word.isascii() else word for word in _SPELLED | _PLACES | _GROUPS)
_NUMERALS = re.compile(rf"(?:{_NUMERAL})(?:[ -]?(?:{_NUMERAL}))*", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    value: Any
    start: int = 0
    end: int = 0
    """Zero for a value that is on offer without being in the request."""

    def overlaps(self, other: "Mention") -> bool:
        return self.start < other.end and other.start < self.end


def quotations(text: str) -> list[Mention]:
    return [Mention(found[found.lastindex or 0], *found.span()) for found in _QUOTED.finditer(text)]


def phrases(text: str) -> list[Mention]:
    """Every quotation whole, what follows a colon, and each short run of words within a clause."""
    quoted = quotations(text)
    mentions = list(quoted)
    if rest := _AFTER_COLON.search(text):
        mentions.append(Mention(rest[1].rstrip(), *rest.span(1)))
    unquoted = _QUOTED.sub(lambda found: "\n" * len(found[0]), text)
    words = list(_WORD.finditer(unquoted))
    for index, first in enumerate(words):
        length = 0.0
        for last in words[index : index + _MAX_IDEOGRAPHS]:
            length += 1 / _MAX_IDEOGRAPHS if re.match(f"[{_UNSPACED}]", last[0]) else 1 / _MAX_WORDS
            phrase = unquoted[first.start() : last.end()]
            if length > 1.001 or _CLAUSE_END.search(phrase):
                break
            if phrase.count("(") == phrase.count(")") + 1 and text[last.end() :].startswith(")"):
                mentions.append(Mention(phrase + ")", first.start(), last.end() + 1))
            elif phrase.count("(") == phrase.count(")"):
                mentions.append(Mention(phrase, first.start(), last.end()))
    return mentions


def occurrences(value: Any, text: str) -> list[Mention]:
    """Where the text has a known value, such as an enum's member, in any case and singular or plural."""
    if not isinstance(value, str):
        return [Mention(value, each.start, each.end) for each in numbers(text) if each.value == value]
    words = [
        re.escape(word.removesuffix("s") if len(word) > 3 else word) for word in re.split(r"[ _-]", value)
    ]
    pattern = rf"(?<![A-Za-z]){'s?[ _-]?'.join(words)}(?:e?s)?(?![A-Za-z])"
    found = re.finditer(pattern, text, re.IGNORECASE) if len(value) > 1 else ()
    return [Mention(value, *each.span()) for each in found]


def clause_breaks(text: str) -> list[tuple[int, int]]:
    """Where one clause ends and the next starts, outside quotations. Neither side is a mere list item."""
    unquoted = _QUOTED.sub(lambda found: "x" * len(found[0]), text)
    breaks = (found.span() for found in _CLAUSE_BREAK.finditer(unquoted))
    return [(end, start) for end, start in breaks if _is_clause(text[:end]) and _is_clause(text[start:])]


def is_listed_after(first: Mention, second: Mention, text: str) -> bool:
    """Whether the two are items of one list, as in "Paris and Rome" or "2, 3 and 5" but not "Paris, France"."""
    between = text[first.end : second.start]
    if second.start < first.end or _look(text[first.start]) != _look(text[second.start]):
        return False
    if not isinstance(first.value, str):
        between = _UNIT.sub("", between)
    if between.strip() == ",":
        return bool(_LIST_GOES_ON.match(text, second.end))
    return bool(_LIST_JOINT.fullmatch(between))


def numbers(text: str) -> list[Mention]:
    """Numbers in digits or in English, Chinese or Japanese words. `5%` gives both 5 and 0.05."""
    text = "".join(_narrow(character) for character in text)
    mentions = []
    for found in _DIGITS.finditer(text):
        if len(found["digits"]) > _MAX_DIGITS:
            continue
        written = ("-" if found["sign"] else "") + found["digits"].replace(",", "")
        mentions.append(Mention(_plain(Decimal(written)), *found.span()))
        if scale := found["scale"]:
            mentions.append(Mention(_plain(Decimal(written).scaleb(_SCALES[scale.lower()])), *found.span()))
    in_words = [Mention(_spelled(found[0]), *found.span()) for found in _NUMERALS.finditer(text)]
    mentions += [spelled for spelled in in_words if not any(map(spelled.overlaps, mentions))]
    return sorted(mentions, key=lambda mention: mention.start)


def _is_clause(text: str) -> bool:
    return len(_WORD.findall(text)) >= _SHORTEST_CLAUSE


def _look(character: str) -> str:
    """Upper case, lower case, ideograph, digit or quotation mark."""
    return unicodedata.category(character)


def _narrow(character: str) -> str:
    """Full-width digits and signs as ASCII, one character for one. A full-width comma separates numbers."""
    narrow = unicodedata.normalize("NFKC", character)
    return narrow if len(narrow) == 1 and character != "，" else character


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def _spelled(words: str) -> int:
    total = group = units = 0
    for word in re.findall(_NUMERAL, words.lower()):
        if word in _GROUPS:
            total, group, units = total + (group + units or 1) * _GROUPS[word], 0, 0
        elif word in _PLACES:
            group, units = group + (units or 1) * _PLACES[word], 0
        else:
            units = (units if word.isascii() else units * 10) + _SPELLED[word]
    return total + group + units
