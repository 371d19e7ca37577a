"""Reads results from the server whose URL is given, and compares them with arrays that PyArrow builds from Python's values."""

import json
import re
import struct
import sys
import traceback
import urllib.request
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
NINES = "9" * 38
UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
LONG = "é😀 and more than twelve bytes"


def integers(sql, arrow, low, high):
    return (sql, arrow, {f"'{low}'": low, f"'{high}'": high})


def texts(sql, *values):
    return (sql, pa.string(), {f"'{value}'": value for value in values})


def decimals(sql, precision, scale, *values):
    return (sql, pa.decimal128(precision, scale), {f"'{value}'": Decimal(value) for value in values})


def moments(sql, arrow, fraction, microseconds, zone=None):
    late = datetime(2024, 2, 29, 23, 59, 58, microseconds, zone)
    return (sql, arrow, {"'1969-12-31 00:00:01'": datetime(1969, 12, 31, 0, 0, 1, 0, zone), f"'2024-02-29 23:59:58{fraction}'": late})


# The SQL type, the Arrow type, and two literals with their values.
TYPES = [
    ("BOOLEAN", pa.bool_(), {"true": True, "false": False}),
    integers("TINYINT", pa.int8(), -(2**7), 2**7 - 1),
    integers("SMALLINT", pa.int16(), -(2**15), 2**15 - 1),
    integers("INTEGER", pa.int32(), -(2**31), 2**31 - 1),
    integers("BIGINT", pa.int64(), -(2**63), 2**63 - 1),
    integers("UTINYINT", pa.uint8(), 0, 2**8 - 1),
    integers("USMALLINT", pa.uint16(), 0, 2**16 - 1),
    integers("UINTEGER", pa.uint32(), 0, 2**32 - 1),
    integers("UBIGINT", pa.uint64(), 0, 2**64 - 1),
    decimals("HUGEINT", 38, 0, f"-{NINES}", NINES),
    decimals("DECIMAL(4, 1)", 4, 1, "-999.9", "0.1"),
    decimals("DECIMAL(9, 4)", 9, 4, "-99999.9999", "0.0001"),
    decimals("DECIMAL(18, 6)", 18, 6, "-999999999999.999999", "4294.967296"),
    decimals("DECIMAL(38, 10)", 38, 10, f"-{NINES[10:]}.{NINES[:10]}", "1.5"),
    ("FLOAT", pa.float32(), {"'0.1'": 0.1, "'-inf'": float("-inf")}),
    ("DOUBLE", pa.float64(), {"'5e-324'": 5e-324, "'-1.7976931348623157e308'": -sys.float_info.max}),
    ("DATE", pa.date32(), {"'0001-01-01'": date.min, "'2024-02-29'": date(2024, 2, 29)}),
    ("TIME", pa.time64("us"), {"'00:00:00'": time.min, "'23:59:59.999999'": time.max}),
    ("TIME_NS", pa.time64("ns"), {"'00:00:00.000000001'": 1, "'23:59:59.999999999'": 86400 * 10**9 - 1}),
    moments("TIMESTAMP_S", pa.timestamp("s"), "", 0),
    moments("TIMESTAMP_MS", pa.timestamp("ms"), ".123", 123000),
    moments("TIMESTAMP", pa.timestamp("us"), ".123456", 123456),
    moments("TIMESTAMPTZ", pa.timestamp("us", "UTC"), ".123456+00", 123456, timezone.utc),
    ("TIMESTAMP_NS", pa.timestamp("ns"), {"'1969-12-31 23:59:59.999999999'": -1, "'1970-01-01 00:00:01.000000001'": 10**9 + 1}),
    ("TIMESTAMPTZ_NS", pa.timestamp("ns", "UTC"), {"'1970-01-01 00:00:00.000000001+00'": 1, "'1970-01-01 02:00:00+01'": 3600 * 10**9}),
    ("INTERVAL", pa.month_day_nano_interval(), {"'14 months 3 days 5 microseconds'": (14, 3, 5000), "'-1 hour'": (0, 0, -3600 * 10**9)}),
    texts("VARCHAR", "", LONG),
    ("BLOB", pa.binary(), {r"'\x00\xFF'": b"\x00\xff", "'more than twelve bytes'": b"more than twelve bytes"}),
    texts("UUID", UUID, "00000000-0000-0000-0000-000000000001"),
    texts("UHUGEINT", "0", str(2**128 - 1)),
    texts("BIGNUM", "-1", str(10**50)),
    texts("BIT", "0", "101010101"),
    texts("ENUM('tea', 'jam')", "jam", "tea"),
    texts("TIMETZ", "01:02:03+05:30", "23:59:59.999999-08"),
    ("VARIANT", pa.string(), {"{a: [1, NULL]}": '{"a":[1,null]}', "'text'": '"text"'}),
    ("GEOMETRY", pa.binary(), {f"'POINT({x} {y})'": struct.pack("<BIdd", 1, 1, x, y) for x, y in [(1, 2), (-3, 0.5)]}),
]

COLUMNS = [
    f"CASE i {' '.join(f'WHEN {row} THEN CAST({literal} AS {sql})' for row, literal in enumerate(values))} END AS c{at}"
    for at, (sql, _, values) in enumerate(TYPES)
]
# Each column has its two values, and then two NULLs.
EVERY_TYPE = f"(SELECT i, {', '.join(COLUMNS)} FROM range(4) t(i))"


def fetch(sql):
    def call(path, body, headers):
        return opener.open(urllib.request.Request(f"{sys.argv[1]}/v1/queries{path}", body, headers))

    job = json.load(call("?wait=100", json.dumps({"sql": sql}).encode(), {"Content-Type": "application/json"}))
    assert job["state"] == "succeeded", job["error"]
    table = pa.ipc.open_stream(call(f"/{job['id']}/result", None, {"Accept": "application/vnd.apache.arrow.stream"})).read_all()
    table.validate(full=True)
    return table


def expect(table, columns):
    assert table.num_columns == len(columns), table.schema
    for actual, (arrow, values) in zip(table.columns, columns):
        assert actual.type == arrow, f"{actual.type} is not {arrow}"
        assert actual.equals(pa.chunked_array([pa.array(values, arrow)])), f"{arrow}: {actual} is not {values[:10]}"


def every_type(expression, arrow_of, value_of):
    """Wraps each column in `expression`, and makes the last row NULL as a whole."""
    table = fetch(f"SELECT CASE WHEN i < 3 THEN {expression.replace('?', "COLUMNS('^c')")} END FROM {EVERY_TYPE} ORDER BY i")
    expect(table, [(arrow_of(arrow), [*map(value_of, [*values.values(), None]), None]) for _, arrow, values in TYPES])


def in_a_fixed_array():
    # CASE takes no fixed arrays, so the NULL comes of a cast.
    casts = [f"CAST(CASE WHEN i < 3 THEN [c{at}, NULL] END AS {sql}[2])" for at, (sql, _, _) in enumerate(TYPES)]
    table = fetch(f"SELECT {', '.join(casts)} FROM {EVERY_TYPE} ORDER BY i")
    expect(table, [(pa.list_(arrow, 2), [*([it, None] for it in [*values.values(), None]), None]) for _, arrow, values in TYPES])


def common_types():
    """A result of only these is made from its stored bytes, without DuckDB."""
    common = r"BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|DECIMAL\((4|9|18),.*|FLOAT|DOUBLE|DATE|TIME|TIMESTAMP(_NS|TZ)?|VARCHAR|BLOB"
    kept = [at for at, (sql, _, _) in enumerate(TYPES) if re.fullmatch(common, sql)]
    table = fetch(f"SELECT {', '.join(f'c{at}' for at in kept)} FROM {EVERY_TYPE}, range(600) r(n) ORDER BY n, i")
    assert len(table.to_batches()) == 1
    expect(table, [(TYPES[at][1], [*TYPES[at][2].values(), None, None] * 600) for at in kept])


def without_rows():
    table = fetch(f"SELECT COLUMNS('^c'), [{{a: MAP {{i: i}}}}] FROM {EVERY_TYPE} WHERE i > 9")
    nested = pa.list_(pa.struct([("a", pa.map_(pa.int64(), pa.int64()))]))
    expect(table, [(arrow, []) for arrow in [*(arrow for _, arrow, _ in TYPES), nested]])


def several_batches():
    table = fetch("""
        SELECT i, if(i % 3 = 0, NULL, repeat('é', i % 20) || i), if(i % 7 = 0, NULL, [nullif(n, 2) FOR n IN range(i % 5)]),
          if(i % 11 = 0, NULL, {even: nullif(i % 2 = 0, i % 5 = 0), tags: MAP {'k' || i: [i::VARCHAR, NULL]}})
        FROM range(7000) t(i) ORDER BY i""")
    assert len(table.to_batches()) > 2
    rows = range(7000)
    record = pa.struct([("even", pa.bool_()), ("tags", pa.map_(pa.string(), pa.list_(pa.string())))])
    even = lambda i: None if (i % 2 == 0) == (i % 5 == 0) else i % 2 == 0
    expect(table, [
        (pa.int64(), list(rows)),
        (pa.string(), ["é" * (i % 20) + str(i) if i % 3 else None for i in rows]),
        (pa.list_(pa.int64()), [[None if n == 2 else n for n in range(i % 5)] if i % 7 else None for i in rows]),
        (record, [{"even": even(i), "tags": [(f"k{i}", [str(i), None])]} if i % 11 else None for i in rows]),
    ])


def shared_names():
    table = fetch("SELECT 1 AS a, ['two'] AS a")
    assert table.column_names == ["a", "a"], table.column_names
    expect(table, [(pa.int32(), [1]), (pa.list_(pa.string()), [["two"]])])


CHECKS = {
    "on its own": lambda: every_type("?", lambda arrow: arrow, lambda it: it),
    "in a list": lambda: every_type("[NULL, ?]", pa.list_, lambda it: [None, it]),
    "in a fixed array": in_a_fixed_array,
    "in a struct": lambda: every_type(
        "{n: 1, it: ?}", lambda arrow: pa.struct([("n", pa.int32()), ("it", arrow)]), lambda it: {"n": 1, "it": it}
    ),
    "in a map": lambda: every_type(
        "MAP {'some': ?, 'none': NULL}", lambda arrow: pa.map_(pa.string(), arrow), lambda it: [("some", it), ("none", None)]
    ),
    "in a union": lambda: every_type("union_value(it := ?)", lambda arrow: pa.struct([("it", arrow)]), lambda it: {"it": it}),
    "four levels deep": lambda: every_type(
        "[{m: MAP {1: [?, NULL], 2: NULL, 3: []}}, {m: NULL}, NULL]",
        lambda arrow: pa.list_(pa.struct([("m", pa.map_(pa.int32(), pa.list_(arrow)))])),
        lambda it: [{"m": [(1, [it, None]), (2, None), (3, [])]}, {"m": None}, None],
    ),
    "in a result without rows": without_rows,
    "common types": common_types,
    "several batches": several_batches,
    "shared names": shared_names,
}

outcomes = {}
for name, check in CHECKS.items():
    try:
        check()
        outcomes[name] = "same"
    except Exception:
        outcomes[name] = traceback.format_exc()
print(json.dumps(outcomes))
