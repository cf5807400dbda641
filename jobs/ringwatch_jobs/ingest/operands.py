"""What a column of CSV text is to the user's SQL: a typed value, or text where its spelling matters."""

import re

from ringwatch_jobs.ingest.values import Values

QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`")
TEXT_OPERATION = re.compile(
    r"(?i)\|\||like\b|(concat|replace|substr|trim|translate|regexp|split|left|right|pad|upper|lower|with|"
    r"instr|contains|to_number|to_date|to_timestamp)\w*\s*\("
)
ARITHMETIC = re.compile(r"[*/<>+]| - ")


def operand(values: Values, sql: str, is_id: bool, makes_text: bool) -> Values:
    """`is_id`: the column is an id, a party or a link. `makes_text`: the result is one, or is kept."""
    unquoted = QUOTED.sub("", sql)
    is_copy, works_on_text = sql.strip(" `") == values.name, bool(TEXT_OPERATION.search(unquoted))
    # As numbers, the accounts 1001.1 and 1001.10 would be one.
    joins_codes = works_on_text and values.reading.mostly == "numbers" and not ARITHMETIC.search(unquoted)
    if is_id or (makes_text and (is_copy or joins_codes)):
        return values.as_id()
    if works_on_text and (values.reading.time_doubt or values.reading.number_doubt):
        return values  # The expression may be what settles the doubt.
    return values.typed(money=not works_on_text)
