"""Tables as the input of `firth.index`, and the encoder that a collection carries."""

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

import firth
from tests.support.record_collections import import_encoder
from tests.support.static_models import download_potion


@pytest.mark.parametrize("kind", ["arrow", "parquet", "pandas"])
def test_float32_column_matches_its_decimal_values(store, tmp_path, kind):
    prices, exact = pyarrow.array([19.99, None], "float32"), float(np.float32(0.1))
    sizes = pyarrow.array([[0.1, 0.7], []], pyarrow.list_(pyarrow.float32()))
    table = pyarrow.table({"id": [1, 2], "text": ["king", "cat"], "price": prices, "sizes": sizes, "rate": [exact] * 2})
    parquet.write_table(table, tmp_path / "table.parquet")
    records = {"arrow": table, "parquet": tmp_path / "table.parquet", "pandas": table.to_pandas()}[kind]
    encoder = import_encoder(store.root, tmp_path / "model")
    shop = firth.index(records, "shop", model=encoder, field=["price", "sizes", "rate"])
    [hit] = shop.search("king", filter={"price": {"$gte": 19.99}, "sizes": 0.7}).results
    assert hit.fields == {"text": "king", "price": 19.99, "sizes": [0.1, 0.7], "rate": exact}
    for delete in (table, table.to_pandas(), {"id": [1]}):
        with pytest.raises(firth.InputError, match="Pass its column of ids"):
            firth.index(parent=shop, delete=delete)


@pytest.mark.slow
def test_collection_truncates_vectors_like_its_encoder():
    encoder = firth.open(firth.import_vectors(download_potion(), "potion").model)
    shop = firth.index([{"id": 1, "text": "kettle"}], "shop", model=encoder)
    np.testing.assert_array_equal(shop.encode("a kettle", dimensions=64), encoder.encode("a kettle", dimensions=64))
