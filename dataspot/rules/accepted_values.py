from __future__ import annotations

from functools import partial
from typing import Any

import pyarrow as pa
from pydantic import Field

from dataspot.keys.codec import encode
from dataspot.keys.membership import KeySet, key_set
from dataspot.methods.hunts import Contradicts
from dataspot.methods.scope import Side
from dataspot.options import Values
from dataspot.rules.base import Column, RowRule, Test
from dataspot.rules.literals import comparable, read_as
from dataspot.values.arrays import whole
from dataspot.values.plain import plain


class AcceptedValues(RowRule):
    """Rows with another value than those listed."""

    kind = "accepted_values"
    subject: Column  # type: ignore[assignment]
    values: Values = Field(
        description="The values allowed, read as the column's type.", examples=[["new", "paid"]]
    )

    @property
    def fault(self) -> str:
        return "with a value that is not accepted"

    def bind(self, side: Side) -> Test:
        return partial(_unlisted, key_set(encode(self._accepted(side))))

    def contradicts(self, side: Side) -> Contradicts:
        return partial(_unlisted_extreme, {None, *plain(self._accepted(side))})

    def _accepted(self, side: Side) -> pa.Array:
        """Null is among them if it is listed, which matters under `nulls: value`."""
        dataset, zone = side.dataset, side.scope.timezone
        field = dataset.schema.field(self.subject)
        texts = [text for text in self.values if text is not None]
        accepted = read_as(texts, field, zone)
        # An inferred type only reflects the values that happen to be there today.
        inferred = not dataset.seekable or dataset.is_partition(self.subject)
        if not inferred and not pa.types.is_null(field.type):
            for text, fits in zip(texts, accepted.is_valid().to_pylist(), strict=True):
                if not fits and text != "null":
                    comparable("values", text, field, zone)
        nulls = pa.nulls(int(None in self.values or "null" in texts), field.type)
        return pa.concat_arrays([accepted.drop_null(), nulls])


def _unlisted(accepted: KeySet, table: pa.Table) -> pa.Array:
    return pa.array(~accepted.contains(encode(whole(table.column(0)))))


def _unlisted_extreme(accepted: set[Any], column: str, low: Any, high: Any, nulls: Any) -> bool:
    return low not in accepted or high not in accepted
