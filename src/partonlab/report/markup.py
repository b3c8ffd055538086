"""From a template's Markdown and TeX to HTML that runs no code and loads nothing."""

import html
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import nh3
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from partonlab.report.markdown import HEADING_ID
from partonlab.report.text import as_file_name, first_free, split_math, with_symbols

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


class Heading(NamedTuple):
    """An entry for the table of contents."""

    level: int
    anchor: str
    markup: str


def _mathml(tex: str, display: bool = False) -> str:
    """A formula as MathML, or as typed if it cannot be read."""
    from latex2mathml.converter import convert  # slow to import, and many pages have no formula

    try:
        return convert(tex, display="block" if display else "inline")
    except Exception:  # latex2mathml has an exception of its own for each mistake, and no base class
        return f"<code>{html.escape(f'${tex}$')}</code>"


@lru_cache(maxsize=4096)
def label_html(text: str) -> str:
    """Text as typed, with the mathematics between dollars typeset."""
    return "".join(
        _CLEANER.clean(_mathml(part)) if is_math else html.escape(part)
        for part, is_math in split_math(with_symbols(text))
    )


def _image_as_link(renderer: Any, tokens: Sequence[Any], index: int, *_: Any) -> str:
    """A page loads nothing from elsewhere, so a template's image becomes a link to it."""
    image = tokens[index]
    return f'<a href="{html.escape(image.attrGet("src"))}">{html.escape(image.content or "image")}</a>'


def _parser(plain_text: Callable[[str], str]) -> MarkdownIt:
    """CommonMark with tables, footnotes and pandoc's rules for mathematics."""

    def formula(tex: str, options: dict[str, Any]) -> str:
        return _mathml(plain_text(tex), options["display_mode"])

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(footnote_plugin)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True, renderer=formula)
    parser.add_render_rule("image", _image_as_link)
    return parser


def inline_html(markdown: str) -> str:
    """One line of Markdown, sanitised."""
    return _CLEANER.clean(_parser(str).renderInline(markdown.replace(OPEN, "")))


def _take_anchor(heading: Any, plain_text: Callable[[str], str]) -> str:
    """The `{#id}` that ends a heading, which is removed from its text; or else an id made from its words."""
    last = heading.children[-1]
    chosen = HEADING_ID.search(last.content)
    if chosen:
        last.content = last.content[: chosen.start()]
        return chosen[1]
    words = as_file_name(plain_text(heading.content))
    return words.lower().replace("_", "-") or "section"


def to_html(markdown: str, plain_text: Callable[[str], str], taken: set[str]) -> tuple[str, list[Heading]]:
    """The sanitised HTML and its headings. `plain_text` fills in placeholders; `taken` has the ids in use."""
    parser = _parser(plain_text)
    environment: dict[str, Any] = {}
    tokens = parser.parse(markdown, environment)
    headings = []
    for opening, inline in pairwise(tokens):
        if opening.type != "heading_open" or not inline.children:
            continue
        anchor = first_free(_take_anchor(inline, plain_text), taken.__contains__, "-")
        taken.add(anchor)
        opening.attrSet("id", anchor)
        content = parser.renderer.render([inline], parser.options, environment)
        without_links = re.sub(r"</?a\b[^>]*>", "", content)
        level = int(opening.tag.removeprefix("h"))
        headings.append(Heading(level, anchor, _CLEANER.clean(without_links)))
    body = parser.renderer.render(tokens, parser.options, environment)
    return _CLEANER.clean(body), headings
