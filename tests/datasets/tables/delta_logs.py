"""Writes dataset `a` as a Delta table. What deltalake cannot write follows the protocol's text."""

import json
import struct
import zlib

import pyarrow as pa
import pytest

deltalake = pytest.importorskip("deltalake")
BitMap = pytest.importorskip("pyroaring").BitMap

VECTOR_FILE = "deletion_vector_00000000-0000-0000-0000-000000000000.bin"
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def write(lake, columns, mode="append", **options):
    deltalake.write_deltalake(lake.root / "a", pa.table(columns), mode=mode, **options)


def log(lake, version, *actions, ending="json"):
    lake.write({f"a/_delta_log/{version:020}.{ending}": "\n".join(map(json.dumps, actions))})


def describe(fields, features=(), partitions=(), **configuration):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": features, "writerFeatures": features}
    metadata = {"id": "t", "format": {"provider": "parquet", "options": {}}}
    metadata["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    metadata["partitionColumns"] = partitions
    metadata["configuration"] = {f"delta.columnMapping.{k}": v for k, v in configuration.items()}
    return {"protocol": protocol}, {"metaData": metadata}


def column(name, type="long", id=None):
    mapping = {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": f"col-{id}"}
    return {"name": name, "type": type, "nullable": True, "metadata": mapping if id else {}}


def add(lake, name, **more):
    size = (lake.root / "a" / name).stat().st_size
    action = {"path": name, "size": size, "modificationTime": 0, "dataChange": True}
    return {"add": action | {"partitionValues": {}} | more}


def z85(data):
    data += bytes(-len(data) % 4)
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(_Z85[word // 85**n % 85] for word in words for n in range(4, -1, -1))


def vector(lake, rows, storage="u", folder=""):
    """Stores a deletion vector, and returns its description."""
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(rows).serialize()
    described = {"storageType": storage, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    if storage == "i":
        return described | {"pathOrInlineDv": z85(bitmap)}
    framed = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    lake.write({f"a/{folder}/{VECTOR_FILE}": framed})
    uri = (lake.root / "a" / folder / VECTOR_FILE).resolve().as_uri()
    place = uri if storage == "p" else folder + z85(bytes(16))
    return described | {"pathOrInlineDv": place, "offset": 1}


def delete_rows(lake, rows, total, **stored):
    """Makes `f 1.parquet`, less these rows, the whole table."""
    described, stats = vector(lake, rows, **stored), json.dumps({"numRecords": total})
    added = add(lake, "f 1.parquet", path="f%201.parquet", deletionVector=described, stats=stats)
    log(lake, 0, *describe([column("k")], ["deletionVectors"]), added)
