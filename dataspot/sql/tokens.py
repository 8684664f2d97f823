"""The work on tokens that comes before parsing: limits, refusals, and the text of each term."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from sqlglot.parser import Parser
from sqlglot.tokens import Token, TokenType

from dataspot.errors import ConfigError
from dataspot.sql.tree import quote

MAX_NESTING = 32

CALL = "call "
"""Put before a function's name, so that sqlglot keeps the call as it was written."""

QUOTING = "Text takes 'single quotes', and an odd or reserved column name \"double quotes\"."

_SPECIAL_CALLS = {"cast", "try_cast", "extract", "trim", "substring", "position"}
_BEFORE_BRACKETS = _SPECIAL_CALLS | {
    *("and", "or", "not", "in", "between", "like", "ilike", "similar to", "escape", "is"),
    *("case", "when", "then", "else", "interval", "distinct", "filter", "where", "over"),
    *("from", "for", "as", "both", "leading", "trailing", "symmetric", "div"),
}
_BEFORE_TYPES = (TokenType.DCOLON, TokenType.ALIAS)
_ARROWS = {TokenType.ARROW: "json_extract", TokenType.DARROW: "json_extract_string"}
_BARE_DATE = re.compile(r"\d{4}([-/])\d\d\1\d\d(?![\d.])")
_SUBQUERY = "subqueries are not supported", "Use a rule with `to` to compare with other rows."
_REFUSED = {
    TokenType.SELECT: _SUBQUERY,
    TokenType.SEMICOLON: ("expected one expression, but found a `;`", "Join conditions with AND."),
    TokenType.L_BRACKET: (
        "lists and subscripts are not supported",
        'Write IN (1, 2), items[].qty for every element, address.zip for a field, or "quote" a '
        "column.",
    ),
    TokenType.L_BRACE: ("braces are not supported", "Write a variable as ${NAME}."),
    TokenType.TILDE: ("`~` is not supported", "Use regexp_matches or regexp_full_match."),
    TokenType.DAMP: ("`&&` is not supported", "Write AND."),
    TokenType.AMP: ("`&` is not supported", "Write AND."),
    TokenType.PIPE: ("`|` is not supported", "Write OR."),
}


def refusal(cause: str, text: str, hint: str | None) -> ConfigError:
    return ConfigError(f"{cause} in {quote(text)}", hint=hint)


def too_deep(text: str) -> ConfigError:
    return refusal("operations nest too deeply", text, "Split it into several rules.")


def with_paths_joined(tokens: list[Token], text: str) -> list[Token]:
    """Makes `[]` part of the name before it, and any word after a dot a name: `a[].end`."""
    result: list[Token] = []
    for token in tokens:
        kinds = [earlier.token_type for earlier in result[-2:]]
        if kinds[-1:] == [TokenType.DOT] and _is_word(token, text):
            token.token_type = TokenType.VAR
        if token.token_type == TokenType.R_BRACKET and kinds[1:] == [TokenType.L_BRACKET]:
            name = result[-2]
            is_type = len(result) > 2 and result[-3].token_type in _BEFORE_TYPES
            is_name = name.token_type == TokenType.IDENTIFIER or _is_word(name, text)
            if is_name and not is_type and result[-1].start == name.end + 1:
                result.pop()
                name.token_type, name.text = TokenType.IDENTIFIER, name.text + "[]"
                name.end = token.end
                continue
        result.append(token)
    return result


def _is_word(token: Token, text: str) -> bool:
    return text[token.start : token.end + 1].isidentifier()


def prepare(tokens: list[Token], text: str) -> list[Token]:
    """Refuse what sqlglot would let pass or choke on, and steer it where it would misread."""
    for token, depth in _depths(tokens):
        if refused := _REFUSED.get(token.token_type):
            raise refusal(refused[0], text, refused[1])
        if token.token_type == TokenType.NUMBER and (date := _BARE_DATE.match(text, token.start)):
            hint = "Put a date in single quotes, also in '${TODAY}'. For arithmetic, add spaces."
            raise refusal(f"{date[0]} would be calculated as a number", text, hint)
        if depth > MAX_NESTING:
            cause = f"brackets and CASE nest more than {MAX_NESTING} deep"
            raise refusal(cause, text, "Chains of AND, OR and + need no brackets.")
    if depth:
        raise refusal("a bracket or a CASE is not closed", text, None)
    typed = False
    for token, following in pairwise(tokens):
        first, second = token.token_type, following.token_type
        if first in (TokenType.COMMA, TokenType.L_PAREN) and second == TokenType.COMMA:
            raise refusal("a value is missing before a comma", text, None)
        if first == second == TokenType.STRING:
            raise refusal("two strings stand side by side", text, "Is a comma missing?")
        word = text[token.start : token.end + 1].lower()
        named = word.isidentifier() and word not in _BEFORE_BRACKETS
        if second == TokenType.L_PAREN and named and not typed:
            token.token_type, token.text = TokenType.VAR, CALL + word
        typed = first in _BEFORE_TYPES
    return _bracket_typed_literals(_hide_json_paths(tokens, text))


def _hide_json_paths(tokens: list[Token], text: str) -> list[Token]:
    """Writes `x -> 'a'` as `x ->> json_extract('a')`, which the builder then turns into a call.

    Left alone, sqlglot would rewrite the path by its own rules, or take `->` for a lambda.
    """
    result: list[Token] = []
    rest = iter(tokens)
    for token in rest:
        if token.token_type not in _ARROWS:
            result.append(token)
            continue
        path = list(islice(rest, 1))
        if path and path[0].token_type == TokenType.DASH:
            path += islice(rest, 1)
        if not path or path[-1].token_type not in (TokenType.STRING, TokenType.NUMBER):
            hint = "Write it as in payload ->> '$.user.id'."
            raise refusal(f"`{token.text}` needs a path in single quotes, or an index", text, hint)
        function = Token(TokenType.VAR, CALL + _ARROWS[token.token_type])
        result += [Token(TokenType.DARROW, "->>"), function, *_bracketed(path)]
    return result


def _bracketed(tokens: Sequence[Token]) -> list[Token]:
    return [Token(TokenType.L_PAREN, "("), *tokens, Token(TokenType.R_PAREN, ")")]


def _bracket_typed_literals(tokens: list[Token]) -> list[Token]:
    """sqlglot reads TIMESTAMP '...'::DATE as a cast to DATE and then to TIMESTAMP."""
    result: list[Token] = []
    for token in tokens:
        if token.token_type == TokenType.DCOLON and len(result) > 1:
            name, string = result[-2:]
            if string.token_type == TokenType.STRING and name.token_type in Parser.TYPE_TOKENS:
                result[-2:] = _bracketed([name, string])
        result.append(token)
    return result


def terms(tokens: Sequence[Token], text: str) -> list[str]:
    """The text of each term that top-level ANDs join, looking through brackets."""
    inner = tokens
    while True:
        outer = [i for i, (_, depth) in enumerate(_depths(inner)) if depth == 0]
        if outer != [len(inner) - 1] or inner[0].token_type != TokenType.L_PAREN:
            break
        inner = inner[1:-1]
    cuts, ranges = [-1], 0
    for i in outer:
        match inner[i].token_type:
            case TokenType.OR:
                cuts = [-1]
                break
            case TokenType.BETWEEN:
                ranges += 1
            case TokenType.AND if ranges:
                ranges -= 1
            case TokenType.AND:
                cuts.append(i)
    if len(cuts) == 1:
        return [text[inner[0].start : inner[-1].end + 1]]
    spans = pairwise([*cuts, len(inner)])
    return [term for start, stop in spans for term in terms(inner[start + 1 : stop], text)]


def _depths(tokens: Sequence[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with the number of brackets and CASEs that are open after it."""
    closers: list[TokenType] = []
    for token in tokens:
        if token.token_type == TokenType.L_PAREN:
            closers.append(TokenType.R_PAREN)
        elif token.token_type == TokenType.CASE:
            closers.append(TokenType.END)
        elif closers and token.token_type == closers[-1]:
            closers.pop()
        yield token, len(closers)
