"""The user's own words for a model's columns and features."""

import numpy as np

from csvm.api.labels import stored_names
from csvm.features.columns import Columns
from csvm.model.model import Model
from csvm.rows import Rows

MOST_FEATURES = 50_000


def feature_names(model: Model) -> dict[int, str]:
    """Words for the features that came from a table or a data frame, by index."""
    if model.encoding:
        return model.encoding.feature_names()
    origin = model.origin
    if not origin.feature_names:
        return {}
    names = stored_names(origin.feature_names, origin.last_index + 1 - origin.first_index)
    return dict(enumerate(map(str, names), origin.first_index))


def commonest(rows: Rows) -> Columns:
    """The features that `rows` use, up to `MOST_FEATURES`: the rest would only cost memory."""
    if len(columns := Columns.fit(rows)) <= MOST_FEATURES:
        return columns
    counts = np.bincount(columns.positions(rows.to_sparse().indices)[0])
    return Columns(columns.used[np.sort(np.argsort(-counts, kind="stable")[:MOST_FEATURES])])


def columns_of(model: Model, rows: Rows) -> dict[str, range]:
    """Each of a table's columns with its raw features, or else each feature that `rows` use."""
    if model.encoding:
        return model.encoding.features()
    names = feature_names(model)
    used = commonest(rows).used.tolist()
    return {names.get(index, f"feature {index}"): range(index, index + 1) for index in used}
