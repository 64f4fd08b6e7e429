import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.*;
import org.postgresql.PGConnection;
import org.postgresql.util.PGobject;

/** Prints what a tool on the JDBC driver sees. The arguments are a URL, and "login" to stop after connecting. */
class ClientJdbc {
    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection(args[0])) {
            DatabaseMetaData meta = connection.getMetaData();
            print(meta.getDatabaseProductName(), meta.getDatabaseMajorVersion(), meta.getUserName(), connection.isValid(5));
            if (args.length > 1) {
                return;
            }
            print(connection.getCatalog(), connection.getSchema(), connection.getTransactionIsolation());
            describeServer(meta);
            describeTables(meta);
            describeResult(connection);
            runTenTimes(connection);
            writeAndFetch(connection);
            useSession(connection);
        }
    }

    static void print(Object... values) {
        System.out.println(Arrays.deepToString(values));
    }

    static void show(String title, ResultSet rows, String... skipped) throws SQLException {
        System.out.println("-- " + title);
        while (rows.next()) {
            Map<String, String> row = new LinkedHashMap<>();
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                row.put(rows.getMetaData().getColumnLabel(i).toUpperCase(), rows.getString(i));
            }
            row.keySet().removeAll(List.of(skipped));
            System.out.println(row);
        }
    }

    static void describeServer(DatabaseMetaData meta) throws SQLException {
        print(meta.getSQLKeywords(), meta.getMaxColumnsInIndex(), meta.getMaxTableNameLength(), meta.getDefaultTransactionIsolation());
        show("catalogs", meta.getCatalogs());
        show("schemas", meta.getSchemas());
        show("schemas by pattern", meta.getSchemas(null, "sa%"));
        show("table types", meta.getTableTypes());
        show("client properties", meta.getClientInfoProperties());
        show("user types", meta.getUDTs(null, "sales", "%", new int[] {Types.DISTINCT}));
        show("functions", meta.getFunctions(null, "public", "vector_norm"), "SPECIFIC_NAME");
        show("function columns", meta.getFunctionColumns(null, "public", "vector_norm", "%"), "SPECIFIC_NAME");
        show("procedures", meta.getProcedures(null, "public", "%"));
        show("procedure columns", meta.getProcedureColumns(null, "public", "vector_norm", "%"), "SPECIFIC_NAME");
        Set<String> types = new TreeSet<>();
        for (ResultSet rows = meta.getTypeInfo(); rows.next();) {
            if (rows.getString("TYPE_NAME").matches("_?(int.|text|numeric|timestamptz|vector|jsonb|bool)")) {
                types.add(rows.getString("TYPE_NAME") + " " + rows.getInt("DATA_TYPE") + " " + rows.getInt("PRECISION"));
            }
        }
        print(types);
    }

    static void describeTables(DatabaseMetaData meta) throws SQLException {
        show("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW", "MATERIALIZED VIEW", "FOREIGN TABLE"}));
        show("all of public", meta.getTables(null, "public", null, null));
        show("system tables", meta.getTables(null, "pg_catalog", "pg_a%", new String[] {"SYSTEM TABLE"}));
        for (String schema : List.of("public", "sales")) {
            show("columns", meta.getColumns(null, schema, "%", "%"));
        }
        show("primary keys", meta.getPrimaryKeys(null, "public", "items"));
        show("imported keys", meta.getImportedKeys(null, "public", "items"));
        show("exported keys", meta.getExportedKeys(null, "public", "items"));
        show("cross reference", meta.getCrossReference(null, "public", "items", null, "sales", "orders"));
        show("indexes", meta.getIndexInfo(null, "public", "items", false, true), "CARDINALITY", "PAGES");
        show("unique indexes", meta.getIndexInfo(null, "public", "items", true, false));
        show("best row identifier", meta.getBestRowIdentifier(null, "public", "items", DatabaseMetaData.bestRowSession, true));
        show("version columns", meta.getVersionColumns(null, "public", "items"));
        show("table privileges", meta.getTablePrivileges(null, "sales", "%"));
        show("column privileges", meta.getColumnPrivileges(null, "sales", "orders", "item"));
    }

    static void describeResult(Connection connection) throws SQLException {
        String query = "SELECT i.*, o.item AS ordered, 1 + o.id FROM items i JOIN sales.orders o ON o.item = i.id WHERE i.id = ? ORDER BY o.id";
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            print(statement.getParameterMetaData().getParameterTypeName(1));
            ResultSetMetaData meta = statement.getMetaData();
            for (int i = 1; i <= meta.getColumnCount(); i++) {
                print(meta.getColumnLabel(i), meta.getTableName(i), meta.getColumnType(i), meta.getColumnTypeName(i), meta.getColumnClassName(i),
                    meta.getPrecision(i), meta.getScale(i), meta.isNullable(i), meta.isAutoIncrement(i));
            }
        }
    }

    /** The driver names a statement on its fifth run, and asks for binary results from the sixth. */
    static void runTenTimes(Connection connection) throws SQLException {
        String query = "SELECT *, embedding <-> ? FROM items WHERE id = ANY (?) AND price > ? AND made < ? AND day >= ? AND title <> ?"
            + " ORDER BY embedding <-> ?::vector LIMIT ?";
        PGobject vector = new PGobject();
        vector.setType("vector");
        vector.setValue("[1,0,0]");
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            for (int run = 1; run <= 10; run++) {
                Object[] parameters = {
                    vector, connection.createArrayOf("int8", new Long[] {1L, 2L, 3L}), new BigDecimal("0.5"),
                    OffsetDateTime.parse("2030-01-01T00:00:00Z"), LocalDate.of(1990, 1, 1), "none", "[1,0,0]", 3,
                };
                for (int i = 0; i < parameters.length; i++) {
                    statement.setObject(i + 1, parameters[i]);
                }
                for (ResultSet rows = statement.executeQuery(); rows.next();) {
                    Object[] values = new Object[rows.getMetaData().getColumnCount()];
                    for (int i = 0; i < values.length; i++) {
                        values[i] = rows.getObject(i + 1) instanceof Array array ? array.getArray() : rows.getObject(i + 1);
                    }
                    print(run, values);
                }
            }
        }
    }

    static void writeAndFetch(Connection connection) throws Exception {
        connection.setAutoCommit(false);
        Statement plain = connection.createStatement();
        plain.execute("CREATE TABLE events (n int NOT NULL, at timestamp, note text)");
        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO events VALUES (?, ?, ?)")) {
            for (int n = 0; n < 1000; n++) {
                insert.setInt(1, n);
                insert.setTimestamp(2, new Timestamp(1000L * n));
                insert.setString(3, n % 7 == 0 ? null : "note " + n);
                insert.addBatch();
            }
            print(Arrays.stream(insert.executeBatch()).sum());
            Savepoint savepoint = connection.setSavepoint();
            insert.setNull(1, Types.INTEGER);
            insert.addBatch();
            print(failure(insert::executeBatch));
            connection.rollback(savepoint);
        }
        connection.commit();

        plain.setFetchSize(64);
        long count = 0, sum = 0;
        for (ResultSet rows = plain.executeQuery("SELECT n, count(*) OVER () FROM events ORDER BY n DESC"); rows.next(); count++) {
            sum = 31 * sum + rows.getInt(1) + rows.getLong(2);
            if (count == 100) {
                show("between two fetches", connection.createStatement().executeQuery("SELECT count(note), max(at) FROM events"));
            }
        }
        print(count, sum);
        plain.setMaxRows(2);
        show("at most two rows", plain.executeQuery("SELECT * FROM events ORDER BY n"));

        var copy = connection.unwrap(PGConnection.class).getCopyAPI();
        StringWriter copied = new StringWriter();
        print(copy.copyIn("COPY events FROM STDIN (FORMAT csv)", new StringReader("-1,,\"a,b\"\n")));
        print(copy.copyOut("COPY (SELECT * FROM events WHERE n < 0) TO STDOUT", copied), copied);
        connection.rollback();
    }

    static void useSession(Connection connection) throws SQLException {
        Statement statement = connection.createStatement();
        connection.setReadOnly(true);
        connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
        print(connection.getTransactionIsolation(), failure(() -> statement.execute("INSERT INTO events VALUES (1)")));
        connection.rollback();
        connection.setAutoCommit(true);
        connection.setSchema("sales");
        connection.setClientInfo("ApplicationName", "reports");
        show("session", statement.executeQuery("SELECT current_schema, current_setting('application_name'), count(*) FROM orders"));
        statement.setQueryTimeout(1);
        print(failure(() -> statement.execute("SELECT pg_sleep(60)")), connection.isValid(5));
    }

    interface Work {
        void run() throws SQLException;
    }

    static String failure(Work work) {
        try {
            work.run();
            return "no error";
        } catch (SQLException error) {
            return error.getSQLState();
        }
    }
}
