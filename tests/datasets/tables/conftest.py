import pyarrow as pa
import pytest


@pytest.fixture
def catalog(lake):
    sql = pytest.importorskip("pyiceberg.catalog.sql")
    catalog = sql.SqlCatalog("c", uri="sqlite:///:memory:", warehouse=lake.root.as_uri())
    catalog.create_namespace("db")
    yield catalog
    catalog.close()


@pytest.fixture
def create(lake, catalog):
    """Makes dataset `a` an Iceberg table with these rows."""

    def create(columns, partitions=None, **properties):
        data, location = pa.table(columns), (lake.root / "a").as_uri()
        table = catalog.create_table("db.a", data.schema, location, properties=properties)
        for name, transform in (partitions or {}).items():
            table.update_spec().add_field(name, transform).commit()
        table.append(data)
        return table

    return create
