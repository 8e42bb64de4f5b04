// Fills and indexes a database in memory, and then joins, groups, sorts, searches and updates its tables.
#include "measure.h"
#include "sqlite3.h"
#include <string.h>

static const char *const statements[] = {
    "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT, price REAL)",
    "CREATE TABLE sale(item INTEGER, day INTEGER, amount INTEGER)",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 15000) "
    "INSERT INTO item SELECT i, i * 7919 % 97, printf('%x-%d', i * 2654435761 % 1000003, i % 13), i % 1000 / 8.0 FROM n",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000) "
    "INSERT INTO sale SELECT i * 40503 % 15000 + 1, i % 365, i * i % 17 FROM n",
    "CREATE INDEX by_name ON item(name)",
    "CREATE INDEX by_item ON sale(item, day)",
    "SELECT kind, count(*), sum(amount * price), max(name) FROM sale JOIN item ON item = id GROUP BY kind",
    "SELECT name, price FROM item WHERE name LIKE '%a%-1_' ORDER BY price DESC, name",
    "SELECT day, sum(sum(amount)) OVER (ORDER BY day ROWS 6 PRECEDING) FROM sale GROUP BY day",
    "UPDATE item SET name = upper(name) || kind WHERE id IN (SELECT item FROM sale WHERE amount > 14)",
    "DELETE FROM sale WHERE day % 5 = 0",
    "SELECT json_group_array(json_object('n', name, 'p', price)) FROM item WHERE kind < 10",
    "PRAGMA integrity_check",
};

static int take_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) {
        if (values[i]) output(values[i], strlen(values[i]) + 1);
    }
    return 0;
}

void run(void) {
    sqlite3 *database;
    start_clock();
    require(sqlite3_open(":memory:", &database) == SQLITE_OK, "opening");
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        require(sqlite3_exec(database, statements[i], take_row, NULL, NULL) == SQLITE_OK, statements[i]);
    }
    require(sqlite3_close(database) == SQLITE_OK, "closing");
    stop_clock();
}
