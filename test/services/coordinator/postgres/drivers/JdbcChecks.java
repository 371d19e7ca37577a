import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Run by drivers.test.ts, with the port and a query of every type. It prints what the driver makes of the server. */
public class JdbcChecks {
  public static void main(String[] args) throws Exception {
    String url = "jdbc:postgresql://127.0.0.1:" + args[0] + "/lake?user=analyst";
    try (Connection connection = DriverManager.getConnection(url)) {
      metadata(connection);
      // From its fifth run on, a statement is prepared, and most values come in the binary format.
      PreparedStatement everyType = connection.prepareStatement(args[1]);
      for (int run = 1; run <= 7; run++) {
        ResultSet rows = everyType.executeQuery();
        if (run == 1 || run == 7) values(run == 1 ? "text" : "binary", rows);
      }
      parameters(connection);
      transactions(connection);
    }
  }

  static void metadata(Connection connection) throws SQLException {
    DatabaseMetaData meta = connection.getMetaData();
    print("session", List.of(meta.getDatabaseProductName(), connection.getCatalog(), connection.getSchema(),
        connection.getTransactionIsolation(), connection.isValid(10), meta.getMaxColumnNameLength(),
        meta.getSQLKeywords().contains("qualify")));
    print("catalogs", meta.getCatalogs(), "TABLE_CAT");
    print("schemas", meta.getSchemas(), "TABLE_SCHEM");
    print("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}), "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE");
    print("columns", meta.getColumns(null, "main", "orders", "%"), "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME", "IS_NULLABLE");
    print("escaped", meta.getColumns(null, null, "or_ers", "is\\_g%"), "COLUMN_NAME", "ORDINAL_POSITION");
    print("decimal", meta.getColumns(null, "main", "cheap", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS");
    for (ResultSet none : List.of(meta.getPrimaryKeys(null, "main", "orders"), meta.getImportedKeys(null, "main", "orders"),
        meta.getExportedKeys(null, "main", "orders"), meta.getIndexInfo(null, "main", "orders", false, true),
        meta.getBestRowIdentifier(null, "main", "orders", 0, true), meta.getFunctions(null, "main", "%"),
        meta.getProcedures(null, "main", "%"), meta.getProcedureColumns(null, "main", "%", "%"), meta.getUDTs(null, "main", "%", null)))
      print("none", none, "none");
    print("owner", meta.getTablePrivileges(null, "main", "orders").next());
    List<String> types = new ArrayList<>();
    for (ResultSet rows = meta.getTypeInfo(); rows.next(); ) types.add(rows.getString("TYPE_NAME"));
    print("types", types.containsAll(List.of("int8", "numeric", "timestamptz", "_text")));
  }

  static void values(String format, ResultSet rows) throws SQLException {
    ResultSetMetaData meta = rows.getMetaData();
    rows.next();
    for (int at = 1; at <= meta.getColumnCount(); at++) {
      Object value = switch (meta.getColumnTypeName(at)) {
        case "date" -> rows.getObject(at, LocalDate.class);
        case "time" -> rows.getObject(at, LocalTime.class);
        case "timetz" -> rows.getObject(at, OffsetTime.class);
        case "timestamp" -> rows.getObject(at, LocalDateTime.class);
        case "timestamptz" -> rows.getObject(at, OffsetDateTime.class).toInstant();
        case "bytea" -> Arrays.toString(rows.getBytes(at));
        default -> rows.getObject(at);
      };
      if (value instanceof Array array) value = Arrays.toString((Object[]) array.getArray());
      print(format, meta.getColumnName(at) + " " + meta.getColumnTypeName(at) + " " + value);
    }
    rows.next();
    for (int at = 1; at <= meta.getColumnCount(); at++) if (rows.getObject(at) != null) print("not null", at);
  }

  static void parameters(Connection connection) throws SQLException {
    PreparedStatement query = connection.prepareStatement(
        "SELECT id FROM orders WHERE id = ? AND item = ? AND price < ? AND day = ? AND paid = ? AND raw = ? AND units = ANY(?)");
    query.setLong(1, 1);
    query.setString(2, "tea");
    query.setBigDecimal(3, new BigDecimal("1.251"));
    query.setDate(4, java.sql.Date.valueOf("2024-01-01"));
    query.setTimestamp(5, Timestamp.valueOf("2024-01-01 10:00:00"));
    query.setBytes(6, new byte[] {1, -1});
    query.setArray(7, connection.createArrayOf("int4", new Integer[] {2, 3}));
    for (int run = 1; run <= 7; run++) print("found", query.executeQuery(), "id");
    PreparedStatement unbound = connection.prepareStatement("SELECT price FROM orders WHERE day > ? AND units = ?");
    ParameterMetaData types = unbound.getParameterMetaData();
    print("described", List.of(types.getParameterTypeName(1), types.getParameterTypeName(2), unbound.getMetaData().getScale(1)));
  }

  static void transactions(Connection connection) throws SQLException {
    connection.createStatement().execute("CREATE TABLE from_java (n INTEGER, day DATE)");
    PreparedStatement insert = connection.prepareStatement("INSERT INTO from_java VALUES (?, ?)");
    for (int n = 1; n <= 3; n++) {
      insert.setInt(1, n);
      insert.setDate(2, java.sql.Date.valueOf("2024-01-0" + n));
      insert.addBatch();
    }
    print("batch", Arrays.toString(insert.executeBatch()));
    print("updated", connection.createStatement().executeUpdate("DELETE FROM from_java WHERE day > '2024-01-01'"));
    connection.createStatement().execute("DROP TABLE from_java");

    connection.setAutoCommit(false);
    Statement statement = connection.createStatement();
    statement.setFetchSize(1000);
    long total = 0;
    for (ResultSet rows = statement.executeQuery("FROM range(5500)"); rows.next(); ) total += rows.getLong(1);
    print("streamed", total);
    statement.setQueryTimeout(1);
    for (String sql : List.of("SELECT sum(hash(i)) FROM range(1e15::BIGINT) t(i)", "DELETE FROM orders")) {
      try {
        statement.execute(sql);
      } catch (SQLException error) {
        print("refused", error.getSQLState());
      }
      connection.rollback();
    }
  }

  static void print(String label, ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> cells = new ArrayList<>();
      for (String column : columns) cells.add(rows.getString(column));
      lines.add(String.join(" ", cells));
    }
    print(label, (Object) (lines.size() + " " + lines));
  }

  static void print(String label, Object value) {
    System.out.println(label + ": " + value);
  }
}
