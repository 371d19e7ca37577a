"""Run by drivers.test.ts, with the port, the name of a check and a query of every type. A check that fails raises."""
import sys
import threading
import warnings
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import psycopg

port, check, every_type = sys.argv[1:]
address = f"host=127.0.0.1 port={port} dbname=lake user=analyst"
warnings.simplefilter("error")

VALUES = {
    "boolean": True, "tinyint": -128, "smallint": -32768, "integer": 2**31 - 1, "bigint": 2**63 - 1,
    "hugeint": Decimal(2**127 - 1), "utinyint": 255, "usmallint": 65535, "uinteger": 2**32 - 1,
    "ubigint": Decimal(2**64 - 1), "uhugeint": Decimal(2**128 - 1), "bignum": Decimal(-(10**42) - 1),
    "decimal": Decimal("-12345678901234567890.0120"), "float": 0.1, "double": 1e-300,
    "varchar": 'é "雪" \\ 🏔', "enum": "b", "blob": b"\x00\xff\\", "bit": "101000001",
    "uuid": UUID("f0e1d2c3-b4a5-4687-8899-aabbccddeeff"), "date": date(1969, 7, 20),
    "time": time(23, 59, 58, 125), "time_ns": time(1, 2, 3, 500000),
    "timetz": time(10, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    "timestamp": datetime(1969, 12, 31, 23, 59, 59, 999999), "timestamp_s": datetime(2024, 2, 29, 1, 2, 3),
    "timestamp_ms": datetime(2024, 2, 29, 1, 2, 3, 4000), "timestamp_ns": datetime(2024, 2, 29, 1, 2, 3, 4),
    "timestamptz": datetime(2024, 7, 1, 12, 0, 0, 250000, timezone.utc),
    "interval": timedelta(days=-3, hours=4, minutes=5, seconds=6.5),
    "json": {"a": [1, None]}, "variant": {"k": 1.5}, "geometry": "POINT (1 2)",
    "integers": [1, None, -3], "texts": ["a,b", "NULL", None, "", '"\\'], "dates": [date(2024, 1, 31)],
    "decimals": [Decimal("1.50"), None], "none": [], "lists": [[1], [], [2, 3]],
    "struct": {"n": 1, "s": "x", "f": "NaN"}, "map": {"k": [1]}, "union": {"n": 7}, "null": None,
}  # fmt: skip
# psycopg leaves a bit string's binary form as it comes, and widens a 32-bit float.
IN_BINARY = {"bit": b"\x00\x00\x00\x09\xa0\x80", "float": 0.10000000149011612}


def same(actual, expected, what=""):
    assert actual == expected and type(actual) is type(expected), f"{what}: {actual!r} is not {expected!r}"


def fails(error, action):
    try:
        action()
    except error:
        return
    raise AssertionError(f"{error.__name__} was not raised")


def types():
    with psycopg.connect(address, options="-c TimeZone=America/St_Johns") as connection:
        for binary in (False, True):
            cursor = connection.execute(every_type, binary=binary)
            row, nulls = cursor.fetchall()
            same([column.name for column in cursor.description], list(VALUES))
            for (name, expected), value in zip((VALUES | IN_BINARY if binary else VALUES).items(), row):
                same(value, expected, name)
            same(nulls, (None,) * len(VALUES))
            same(str(row[list(VALUES).index("decimal")]), "-12345678901234567890.0120")
        # Then the zone's offset had seconds.
        early = datetime(1800, 1, 1, tzinfo=timezone.utc)
        same(connection.execute("SELECT TIMESTAMPTZ '1800-01-01 00:00:00+00'").fetchone(), (early,))


def parameters():
    names = "boolean smallint integer bigint hugeint bignum decimal double varchar blob uuid date time timetz timestamp"
    names += " timestamptz interval integers dates decimals"
    values = [VALUES[name] for name in names.split()] + [Decimal("0.00001"), Decimal("1E+20"), [b"\x00", None]]
    with psycopg.connect(address) as connection:
        for mark in ("%t", "%b"):
            same(list(connection.execute("SELECT " + ", ".join([mark] * len(values)), values).fetchone()), values, mark)
        # The later runs are of a prepared statement.
        for _ in range(7):
            rows = connection.execute("SELECT id FROM orders WHERE item = ANY(%s) AND price < %s", [["tea", "jam"], Decimal("1.251")])
            same(rows.fetchall(), [(1,)])


def transactions():
    with psycopg.connect(address) as connection:
        with connection.cursor("by_the_server") as cursor:
            cursor.itersize = 1000
            same(sum(n for n, in cursor.execute("FROM range(%s)", [2500])), 2499 * 1250)
        fails(psycopg.errors.FeatureNotSupported, lambda: connection.execute("DELETE FROM orders"))
        fails(psycopg.errors.InFailedSqlTransaction, lambda: connection.execute("SELECT 1"))
        connection.rollback()
        connection.autocommit = True
        same(connection.execute("SELECT count(*) FROM orders").fetchone(), (3,))

        connection.execute("CREATE TABLE from_python (n INTEGER, day DATE)")
        cursor = connection.cursor()
        cursor.executemany("INSERT INTO from_python VALUES (%s, %s)", [(n, date(2024, 1, 1 + n % 28)) for n in range(200)])
        same(cursor.rowcount, 200)
        bad = [(1, "2024-01-01"), (2, "never")]
        fails(psycopg.errors.DataError, lambda: cursor.executemany("INSERT INTO from_python VALUES (%s, %s)", bad))
        same(connection.execute("SELECT count(*), sum(n)::INTEGER FROM from_python").fetchone(), (200, 19900))
        connection.execute("DROP TABLE from_python")

        done = threading.Event()

        def cancel():
            while not done.wait(0.1):
                connection.cancel()

        threading.Thread(target=cancel).start()
        try:
            fails(psycopg.errors.QueryCanceled, lambda: connection.execute("SELECT sum(hash(i)) FROM range(1e15::BIGINT) t(i)"))
        finally:
            done.set()


def reflection():
    import sqlalchemy as sa

    for driver in ("psycopg", "psycopg2"):
        engine = sa.create_engine(f"postgresql+{driver}://analyst@127.0.0.1:{port}/lake")
        inspector = sa.inspect(engine)
        same(inspector.default_schema_name, "main")
        same(inspector.get_schema_names(), ["archive", "information_schema", "main"])
        same((inspector.get_table_names(), inspector.get_view_names()), (["orders"], ["cheap"]))
        same((inspector.has_table("orders"), inspector.has_table("Old Orders")), (True, False))
        same([column["name"] for column in inspector.get_columns("Old Orders", "archive")], ["Näme"])
        same(inspector.get_view_definition("cheap"), "SELECT id, price FROM orders WHERE price < 2")
        metadata = sa.MetaData()
        metadata.reflect(engine, views=True)
        same(sorted(metadata.tables), ["cheap", "orders"])
        orders = metadata.tables["orders"]
        same(
            [f"{it.name} {it.type.compile(engine.dialect)}{'' if it.nullable else '!'}" for it in orders.columns],
            ["id BIGINT!", "item TEXT", "price NUMERIC(9, 2)", "units INTEGER", "day DATE", "paid TIMESTAMP WITHOUT TIME ZONE",
             "seen TIMESTAMP WITH TIME ZONE", "tags TEXT[]", "place JSON", "raw BYTEA", "is_gift BOOLEAN",
             "weight DOUBLE PRECISION", "code UUID"],
        )  # fmt: skip
        tests = orders.c.day < date(2024, 2, 1), orders.c.raw == b"\x01\xff", orders.c.item.in_(["tea"])
        with engine.connect() as connection:
            rows = connection.execute(sa.select(orders.c.id, orders.c.price, orders.c.raw).where(*tests).limit(5))
            same([tuple(row) for row in rows], [(1, Decimal("1.25"), b"\x01\xff")])
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            old = sa.Table("Old Orders", metadata, schema="archive", autoload_with=connection)
            texts = ["1.5", "C:\\tmp", '{"a": 1}', "on"]
            connection.execute(old.insert(), [{"Näme": text} for text in texts])
            same(connection.scalars(sa.select(old).order_by("Näme")).all(), sorted(texts))
            same(connection.execute(old.delete()).rowcount, 4)
        engine.dispose()


globals()[check]()
print("passed")
