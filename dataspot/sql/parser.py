"""SQL text to a tree, by way of sqlglot."""

from __future__ import annotations

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token

from dataspot.errors import ConfigError
from dataspot.sql import tokens
from dataspot.sql.builder import Builder
from dataspot.sql.tokens import QUOTING, refusal, too_deep
from dataspot.sql.tree import AggregateCall, Node, quote

MAX_LENGTH = 1_000_000
_DIALECT = Dialect.get_or_raise("duckdb")


def parse_tree(
    text: str, qualifiers: tuple[str, ...], aggregates: bool
) -> tuple[Node, tuple[str, ...], tuple[AggregateCall, ...]]:
    """The tree, the text of its top-level AND terms, and its aggregate calls."""
    words = tokens.with_paths_joined(_tokenize(text), text)
    builder = Builder(text, qualifiers, aggregates)
    try:
        root = builder.build(_parse(tokens.prepare(words, text), text))
    except RecursionError:
        raise too_deep(text) from None
    if aggregates and not builder.folds:
        raise refusal("there is no aggregate function", text, "Write one such as sum(amount).")
    terms = tokens.terms(words, text) if root.op == "AND" else []
    if root.op == "AND" and len(terms) != len(root.args):
        raise refusal("invalid SQL", text, QUOTING)
    return root, tuple(terms), tuple(builder.folds)


def _tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        cause = f"the SQL is longer than {MAX_LENGTH:,} characters"
        raise ConfigError(cause, hint="Put long lists in a dataset, and use `references`.")
    try:
        text.encode()
        words = _DIALECT.tokenize(text)
    except UnicodeEncodeError:
        raise ConfigError("the SQL is not valid Unicode", hint="Write it in UTF-8.") from None
    except TokenError:
        raise refusal("a quote or comment is not closed", text, QUOTING) from None
    if not words:
        raise ConfigError("the SQL is empty", hint="Write an expression such as `total > 0`.")
    return words


def _parse(words: list[Token], text: str) -> object:
    try:
        return _DIALECT.parser().parse_into(exp.Condition, words, text)[0]
    except ParseError as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, RecursionError):
                raise too_deep(text) from None
            cause = cause.__context__ or cause.__cause__
        found = error.errors[0].get("highlight") if error.errors else None
        near = f" near {quote(found, 40)}" if found else ""
        raise refusal(f"invalid SQL{near}", text, QUOTING) from None
    except (LookupError, AttributeError, TypeError, ValueError, AssertionError):
        # sqlglot trips over some broken input, such as a lone ELSE.
        raise refusal("invalid SQL", text, QUOTING) from None
