"""From a template's Markdown and TeX to HTML that runs no code and loads nothing."""

import html
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from partonlab.report.markdown import HEADING_ID
from partonlab.report.text import as_file_name, first_free, split_math

# Results stand in the Markdown as these private characters around a number, until it has been sanitised.
OPEN, CLOSE = "\ue000", "\ue001"
PLACEHOLDER = re.compile(f"{OPEN}(\\d+){CLOSE}")

_MATHML = {
    "math", "mrow", "mi", "mo", "mn", "ms", "mtext", "mspace", "msub", "msup", "msubsup", "mfrac", "msqrt", "mroot",
    "mover", "munder", "munderover", "mtable", "mtr", "mtd", "mstyle", "mpadded", "mphantom", "menclose",
}  # fmt: skip
_MATHML_ATTRIBUTES = {
    "display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent", "movablelimits",
    "largeop", "symmetric", "minsize", "maxsize", "lspace", "rspace", "width", "linethickness", "columnalign",
}  # fmt: skip
_CLEANER = nh3.Cleaner(
    tags=(nh3.ALLOWED_TAGS - {"img", "area", "map"}) | _MATHML | {"section"},
    attributes={"*": {"id", "title"}, "a": {"href"}, "ol": {"start"}}
    | {cell: {"colspan", "rowspan", "style"} for cell in ("td", "th")}
    | dict.fromkeys(_MATHML, _MATHML_ATTRIBUTES),
    filter_style_properties={"text-align"},
    url_schemes={"http", "https", "mailto"},
    attribute_filter=lambda tag, name, value: None if OPEN in value else value,
)


def _mathml(tex: str, display: bool = False) -> str:
    try:
        return convert(tex, display="block" if display else "inline")
    except Exception:  # latex2mathml has an exception of its own for each mistake, and no base class
        return f"<code>{html.escape(f'${tex}$')}</code>"


@lru_cache(maxsize=4096)
def label_html(text: str) -> str:
    return "".join(
        _CLEANER.clean(_mathml(part)) if is_math else html.escape(part) for part, is_math in split_math(text)
    )


def _image_as_link(renderer: Any, tokens: Sequence[Any], index: int, *_: Any) -> str:
    image = tokens[index]
    return f'<a href="{html.escape(image.attrGet("src"))}">{html.escape(image.content or "image")}</a>'


def to_html(markdown: str, plain_text: Callable[[str], str], taken: set[str]) -> tuple[str, list[tuple[int, str, str]]]:
    """The sanitised HTML, and the level, id and HTML of each heading. `plain_text` fills in placeholders."""

    def formula(tex: str, options: dict[str, Any]) -> str:
        return _mathml(plain_text(tex), options["display_mode"])

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(footnote_plugin)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True, renderer=formula)
    parser.add_render_rule("image", _image_as_link)
    environment: dict[str, Any] = {}
    tokens, headings = parser.parse(markdown, environment), []
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open" and inline.children:
            chosen = HEADING_ID.search(inline.children[-1].content)
            if chosen:
                inline.children[-1].content = inline.children[-1].content[: chosen.start()]
            base = (
                chosen[1] if chosen else as_file_name(plain_text(inline.content)).lower().replace("_", "-") or "section"
            )
            anchor = first_free(base, taken.__contains__, "-")
            taken.add(anchor)
            opening.attrSet("id", anchor)
            level = min(int(opening.tag[1]), 6)
            content = parser.renderer.render([inline], parser.options, environment)
            headings.append((level, anchor, _CLEANER.clean(re.sub(r"</?a\b[^>]*>", "", content))))
    return _CLEANER.clean(parser.renderer.render(tokens, parser.options, environment)), headings
