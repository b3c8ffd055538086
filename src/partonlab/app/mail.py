"""Undoing what mail does to a page."""

import codecs
import email
import email.policy
import quopri
import re
from collections.abc import Iterator

ADVICE = "Mail seems to have re-encoded or re-wrapped it: ask for it again as an attachment, or zipped."
_MESSAGE = re.compile(rb"^content-type:\s*(multipart/|text/html)", re.IGNORECASE | re.MULTILINE)
_HEADER_BYTES = 65_536
# We write each embedded file on one line, and each page begins and declares itself like this.
_BROKEN_BASE64 = re.compile(rb"base64,[A-Za-z0-9+/]*[=!]?\r?\n")
_QUOTED_PRINTABLE = b"<html lang=3D"
_BASE64_START = b"PCFET0NUWVBFIGh0bWw"  # <!DOCTYPE html
_MOJIBAKE = re.compile("[ÂÃÎÏâ][\x80-\xbf€ƒˆ‚—”˜]|\ufffd")  # UTF-8 that was read as Latin-1, or not at all
_LINE_BREAKS = (r"!\r?\n |\r?\n", r"\r?\n[ \t]?")  # sendmail's and Postfix's, which add more than the break


def _is_message(raw: bytes) -> bool:
    return not raw.lstrip().startswith(b"<") and bool(_MESSAGE.search(raw[:_HEADER_BYTES]))


def _bodies(raw: bytes) -> list[bytes]:
    """The page without its transfer encoding. A whole saved message may hold several."""
    if _is_message(raw):
        parts = email.message_from_bytes(raw, policy=email.policy.default).walk()
        payloads = [part.get_payload(decode=True) for part in parts]
        return [payload for payload in payloads if isinstance(payload, bytes) and b"<html" in payload]
    if _QUOTED_PRINTABLE in raw[:_HEADER_BYTES]:
        return [quopri.decodestring(raw)]
    if raw.lstrip().startswith(_BASE64_START):
        return [codecs.decode(raw + b"==", "base64")]
    return [raw]


def readings(raw: bytes) -> Iterator[str]:
    """What the page may have been before it was mailed, the likeliest first."""
    for body in _bodies(raw):
        is_wide = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = body.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
        if _BROKEN_BASE64.search(body):
            yield from (re.sub(pattern, "", text) for pattern in _LINE_BREAKS)
        yield text


def seems_mailed(raw: bytes) -> bool:
    """Whether a page bears the marks of a change that `readings` may not have undone."""
    if _BROKEN_BASE64.search(raw) or _QUOTED_PRINTABLE in raw:
        return True
    return b"<html" in raw and bool(_MOJIBAKE.search(raw.decode(errors="replace")))
