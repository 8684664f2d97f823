from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.methods.hunts import Contradicts
from dataspot.methods.row_check import has_nulls
from dataspot.methods.scope import Side
from dataspot.rules.base import RowRule


class NotNull(RowRule):
    """Rows with a null or NaN in any of the columns."""

    kind = "not_null"
    takes_nulls = False
    each_column = True

    @property
    def fault(self) -> str:
        return "with a missing value"

    def violates(self, table: pa.Table) -> pa.ChunkedArray:
        return reduce(pc.or_, (pc.is_null(column, nan_is_null=True) for column in table.columns))

    def contradicts(self, side: Side) -> Contradicts:
        return has_nulls

    def _by_list(self, lists: Mapping[str, str | None]) -> list[Self]:
        return [self.model_copy(update={"subject": (name,)}) for name in self.columns]
