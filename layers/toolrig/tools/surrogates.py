"""Python's strings can hold half of a surrogate pair, which UTF-8 cannot."""


def well_formed(text: str) -> str:
    """Joins a pair that was split, as by a stream, and replaces a half that has no partner."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
