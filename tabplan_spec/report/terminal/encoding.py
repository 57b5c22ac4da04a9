"""Plain spellings of our symbols, for output whose encoding lacks them, as a file or a pipe on Windows does."""

import codecs

BLANK_BRAILLE = 0x2800
_PLAIN = str.maketrans(
    {
        "←": "<-",
        "→": "->",
        "τ": "tau",
        "π": "pi",
        "δ": "delta",
        "Σ": "sum",
        "√": "sqrt ",
        "∞": "inf",
        "±": "+-",
    }
    | dict(zip("′−·×ᵢⱼ₁₂…■┤│┊└─┴\N{REPLACEMENT CHARACTER}", "'-.xij12~#+|:+-+?", strict=True))
    | dict.fromkeys(map(chr, range(BLANK_BRAILLE, BLANK_BRAILLE + 256)), "*")
)


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    """Any other character is in a user's name. It is written as an escape, so that names stay different."""
    assert isinstance(error, UnicodeEncodeError)
    plain = error.object[error.start : error.end].translate(_PLAIN)
    return plain.encode("ascii", "backslashreplace").decode(), error.end


SPELL_PLAINLY = "tabplan.spell_plainly"
"""The name of that error handler, for a stream's `errors`."""
codecs.register_error(SPELL_PLAINLY, _spell_plainly)
