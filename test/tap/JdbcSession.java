import java.io.StringReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import org.postgresql.PGConnection;

/** Uses a Teradata-dialect session as an application would, printing a line per finding. */
public class JdbcSession {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                Statement statement = connection.createStatement()) {
            statement.execute("CREATE MULTISET TABLE fruit (id INTEGER, name VARCHAR(20),"
                    + " price DECIMAL(6,2)) PRIMARY INDEX (id)");
            batch(connection);
            prepared(connection);
            cursor(connection);
            metadata(connection);
            System.out.println("copy " + connection.unwrap(PGConnection.class).getCopyAPI()
                    .copyIn("COPY fruit FROM STDIN", new StringReader("0\tFig\t1\n")));
            cancel(connection);
        }
    }

    static void batch(Connection connection) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement("INS fruit (?, ?, ?)")) {
            for (int id = 1; id <= 300; id++) {
                insert.setInt(1, id);
                insert.setString(2, "Pear " + id);
                insert.setDouble(3, id / 4.0);
                insert.addBatch();
            }
            System.out.println("batch " + Arrays.stream(insert.executeBatch()).sum());
        }
    }

    /** Runs often enough for the driver to move to a named statement and binary results. */
    static void prepared(Connection connection) throws SQLException {
        try (PreparedStatement select =
                connection.prepareStatement("SEL name, price FROM fruit WHERE name = ?")) {
            System.out.println("described " + select.getMetaData().getColumnTypeName(1));
            String found = null;
            for (int id = 1; id <= 12; id++) {
                select.setString(1, "PEAR " + id + " ");
                try (ResultSet rows = select.executeQuery()) {
                    rows.next();
                    found = rows.getObject(1) + " " + rows.getBigDecimal(2);
                }
            }
            System.out.println("prepared " + found);
        }
    }

    static void cursor(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(7);
            int sum = 0;
            for (ResultSet rows = statement.executeQuery("SEL id FROM fruit"); rows.next(); ) {
                sum += rows.getInt(1);
            }
            System.out.println("cursor " + sum);
        }
        connection.setAutoCommit(true);
    }

    static void metadata(Connection connection) throws SQLException {
        StringBuilder line = new StringBuilder("columns");
        try (ResultSet columns = connection.getMetaData().getColumns(null, null, "fruit", "%")) {
            while (columns.next()) {
                line.append(' ').append(columns.getString("COLUMN_NAME"));
            }
        }
        System.out.println(line + " in " + connection.getSchema() + " at "
                + connection.getTransactionIsolation());
    }

    static void cancel(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);
            statement.execute("SEL pg_sleep(600)");
        } catch (SQLException error) {
            System.out.println("cancel " + error.getSQLState() + " " + connection.isValid(60));
        }
    }
}
