package randomsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Relation is a table or a view as it stands. Every table has the integer column k, which may be its key.
type Relation struct {
	Name   string
	IsView bool
	// Columns holds all but k. The first letter of a name gives its type, u is an integer that may be unique,
	// and f one that may refer to another table's k.
	Columns []string
}

// Write is one statement of a workload.
type Write struct {
	SQL string
	// Input is the data of a COPY.
	Input string
	// InAnyOrder is set if it visits rows in no fixed order, so that of two errors either may come first.
	InAnyOrder bool
}

// Workload draws writes, many of which fail. What each leaves does not depend on the order of rows.
type Workload struct {
	Generator

	relations []Relation
}

// keys is small, so that statements often meet each other's rows.
const keys = 24

var (
	tableNames = []string{"a", "b", "c", "d"}
	viewNames  = []string{"v", "w"}
	typeNames  = map[byte]string{'u': "int", 'n': "int", 's': "text", 'm': "numeric(7,2)", 'l': "int[]"}
)

// NewWorkload returns a workload that starts on an empty database.
func NewWorkload(seed uint64) *Workload {
	return &Workload{Generator: Generator{random: rand.New(rand.NewPCG(seed, 1))}}
}

// Next returns a statement for the present relations and the transaction's status, as the protocol gives it.
func (w *Workload) Next(relations []Relation, status byte) Write {
	w.relations = relations
	savepoint := pick(&w.Generator, []string{"p", "q"})
	switch draw := w.random.IntN(100); {
	case status == 'E':
		return Write{SQL: w.oneOf("ROLLBACK", "COMMIT", "SELECT 1", "ROLLBACK TO p", "ROLLBACK TO p", "ROLLBACK TO p", "ROLLBACK TO p", "ROLLBACK TO q", "ROLLBACK TO q")}
	case status == 'I' && draw < 15:
		return Write{SQL: w.oneOf("BEGIN", "BEGIN; SAVEPOINT p", "BEGIN; SAVEPOINT p", "BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT p")}
	case status == 'T' && draw < 7:
		return Write{SQL: w.oneOf("COMMIT", "COMMIT", "COMMIT", "ROLLBACK")}
	case status == 'T' && draw < 25:
		return Write{SQL: w.oneOf("SAVEPOINT ", "SAVEPOINT ", "SAVEPOINT ", "SAVEPOINT ", "ROLLBACK TO ", "RELEASE ") + savepoint}
	case len(w.tables()) < 2:
		return Write{SQL: w.createTable()}
	case draw >= 86:
		return Write{SQL: w.definition(pick(&w.Generator, w.tables()))}
	}
	write := w.change(pick(&w.Generator, w.tables()))
	if w.oneIn(3) && !strings.HasPrefix(write.SQL, "COPY") && !strings.HasPrefix(write.SQL, "TRUNCATE") {
		write.SQL += " RETURNING t.*"
	}
	return write
}

func (w *Workload) oneOf(choices ...string) string { return pick(&w.Generator, choices) }

func (w *Workload) tables() []Relation {
	return slices.DeleteFunc(slices.Clone(w.relations), func(r Relation) bool { return r.IsView })
}

func (w *Workload) isTaken(name string) bool {
	return slices.ContainsFunc(w.relations, func(r Relation) bool { return r.Name == name })
}

// freeName is mostly one that no relation has.
func (w *Workload) freeName(names []string) string {
	free := slices.DeleteFunc(slices.Clone(names), w.isTaken)
	if len(free) == 0 || w.oneIn(8) {
		return w.oneOf(names...)
	}
	return w.oneOf(free...)
}

func (w *Workload) createTable() string {
	name := w.freeName(tableNames)
	if len(w.relations) > 0 && w.oneIn(5) {
		return fmt.Sprintf("CREATE TABLE %s AS SELECT * FROM %s WHERE %s", name, pick(&w.Generator, w.relations).Name, w.condition("k"))
	}
	reference := ""
	// Of a taken name and a bad reference, the gateway reports the latter and PostgreSQL the former.
	if len(w.tables()) > 0 && !w.isTaken(name) && w.oneIn(2) {
		reference = fmt.Sprintf(", f int REFERENCES %s (k) %s", pick(&w.Generator, w.tables()).Name,
			w.oneOf("", "ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE SET NULL"))
	}
	return fmt.Sprintf("CREATE TABLE %s (k int %s, u int %s, n0 int %s, s0 text %s%s)", name, w.oneOf("PRIMARY KEY", "PRIMARY KEY", "PRIMARY KEY", "UNIQUE", ""),
		w.oneOf("UNIQUE", ""), w.oneOf("NOT NULL DEFAULT 1", "CHECK (n0 < 95)", ""), w.oneOf("DEFAULT 'none'", ""), reference)
}

func (w *Workload) definition(t Relation) string {
	alter, kind := "ALTER TABLE "+t.Name, w.oneOf("n", "s", "m", "l")
	column := w.oneOf(append([]string{"n0"}, t.Columns...)...)
	switch w.random.IntN(16) {
	case 0, 1:
		return w.createTable()
	case 2:
		return "DROP TABLE " + t.Name + w.oneOf("", " CASCADE")
	case 3, 4, 5:
		name := fmt.Sprint(kind, w.random.IntN(3))
		return fmt.Sprintf("%s ADD COLUMN %s %s %s", alter, name, typeNames[kind[0]], w.oneOf("", "", "DEFAULT "+w.literal(name), "NOT NULL DEFAULT "+w.literal(name), "NOT NULL"))
	case 6:
		return alter + " DROP COLUMN " + column + w.oneOf("", " CASCADE")
	case 7:
		return fmt.Sprintf("%s RENAME COLUMN %s TO %c%d", alter, column, column[0], w.random.IntN(3))
	case 8:
		return alter + " RENAME TO " + w.freeName(tableNames)
	case 9:
		other := pick(&w.Generator, w.tables()).Name
		return fmt.Sprintf("%s RENAME TO spare; ALTER TABLE %s RENAME TO %s; ALTER TABLE spare RENAME TO %[2]s", alter, other, t.Name)
	case 10, 11:
		return fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s WHERE %s", w.freeName(viewNames), w.oneOf("*", "k"), pick(&w.Generator, w.relations).Name, w.condition("k"))
	case 12:
		return alter + " ALTER COLUMN " + column + w.oneOf(" SET NOT NULL", " DROP NOT NULL", " DROP DEFAULT", " SET DEFAULT "+w.literal(column))
	case 13:
		return alter + " ADD CONSTRAINT limited CHECK (k <> " + w.literal("k") + ")"
	case 14:
		return alter + " DROP CONSTRAINT limited"
	}
	return "DROP VIEW " + w.oneOf(viewNames...) + w.oneOf("", " CASCADE")
}

func (w *Workload) change(t Relation) Write {
	target, other := t.Name+" AS t", pick(&w.Generator, w.relations).Name
	columns := append([]string{"k"}, slices.DeleteFunc(slices.Clone(t.Columns), func(string) bool { return w.oneIn(4) })...)
	into := fmt.Sprintf("INSERT INTO %s (%s) ", target, strings.Join(columns, ", "))
	values := "VALUES " + strings.Join(repeat(1+w.random.IntN(2)*w.random.IntN(4), func() string { return "(" + w.row(columns) + ")" }), ", ")
	source := fmt.Sprintf("(SELECT DISTINCT (k + %d) %% %d AS k FROM %s WHERE %s) AS s", w.random.IntN(3), keys, other, w.condition("k"))
	unordered := func(format string, args ...any) Write {
		return Write{SQL: fmt.Sprintf(format, args...), InAnyOrder: true}
	}
	switch draw := w.random.IntN(100); {
	case draw < 14:
		return Write{SQL: into + values}
	case draw < 26:
		return Write{SQL: into + values + w.oneOf(" ON CONFLICT DO NOTHING", " ON CONFLICT (k) DO NOTHING")}
	case draw < 40:
		return unordered("%s%s ON CONFLICT (k) DO UPDATE SET %s%s", into, values, w.assignments(t, "excluded"), w.oneOf("", " WHERE "+w.condition("t.k")))
	case draw < 47:
		return unordered("INSERT INTO %s (k) SELECT k FROM %s%s", target, source, w.oneOf("", " ON CONFLICT DO NOTHING", " ON CONFLICT DO NOTHING"))
	case draw < 51:
		lines := repeat(1+w.random.IntN(3), func() string { return fmt.Sprintln(w.random.IntN(2 * keys)) })
		return Write{SQL: "COPY " + t.Name + " (k) FROM STDIN", Input: strings.Join(lines, "")}
	case draw < 67:
		return unordered("UPDATE %s SET %s WHERE %s", target, w.assignments(t, "t"), w.condition("t.k"))
	case draw < 74:
		// PostgreSQL checks a key row by row, so only one row gets a new one.
		column := w.oneOf(columns[:min(2, len(columns))]...)
		return unordered("UPDATE %s SET %s = %s WHERE k = %d", target, column, w.literal(column), w.random.IntN(keys))
	case draw < 79:
		return unordered("UPDATE %s SET %s FROM %s WHERE s.k = t.k", target, w.assignments(t, "t"), source)
	case draw < 86:
		return Write{SQL: fmt.Sprintf("DELETE FROM %s WHERE %s AND %s", target, w.condition("t.k"), w.condition("t.k"))}
	case draw < 89:
		return Write{SQL: fmt.Sprintf("DELETE FROM %s USING %s WHERE s.k = t.k", target, source)}
	case draw < 99:
		return unordered("MERGE INTO %s USING %s ON s.k = t.k WHEN MATCHED AND %s THEN DELETE WHEN MATCHED THEN UPDATE SET %s WHEN NOT MATCHED THEN INSERT (k) VALUES (s.k)%s",
			target, source, w.condition("t.k"), w.assignments(t, "t"), w.oneOf("", " WHEN NOT MATCHED BY SOURCE AND t.k % 5 = 0 THEN DELETE"))
	}
	return Write{SQL: "TRUNCATE " + t.Name}
}

func (w *Workload) condition(key string) string {
	n := w.random.IntN(keys)
	return w.oneOf(fmt.Sprint(key, " = ", n), fmt.Sprint(key, " < ", n), fmt.Sprint(key, " % 3 <> ", n%3), fmt.Sprint(key, " BETWEEN ", n, " AND ", n+5))
}

func (w *Workload) row(columns []string) string {
	return strings.Join(mapped(columns, func(column string) string {
		if w.oneIn(25) {
			return w.oneOf("NULL", "DEFAULT")
		}
		return w.literal(column)
	}), ", ")
}

func (w *Workload) literal(column string) string {
	n := w.random.IntN(100)
	switch column[0] {
	case 'k', 'f':
		return fmt.Sprint(w.random.IntN(keys))
	case 's':
		return fmt.Sprintf("'%s'", strings.Repeat("é", n%4)+fmt.Sprint(n))
	case 'm':
		return fmt.Sprintf("%d.%03d", n, w.random.IntN(1000))
	case 'l':
		return w.oneOf("'{}'", fmt.Sprintf("'{%d,NULL}'", n))
	}
	return fmt.Sprint(n)
}

// assignments leaves the columns alone that may be keys. New values may read those of a row.
func (w *Workload) assignments(t Relation, row string) string {
	var all []string
	for _, column := range t.Columns {
		derived := map[byte]string{'n': " + 7", 's': " || '+'", 'm': " * 1.5", 'l': " || t.k"}[column[0]]
		if derived != "" && (all == nil || w.oneIn(2)) {
			all = append(all, column+" = "+w.oneOf(row+"."+column+derived, row+"."+column+derived, w.row([]string{column})))
		}
	}
	if all == nil {
		return "k = t.k"
	}
	return strings.Join(all, ", ")
}

// Upkeep now and then returns a statement that must change no row, and that PostgreSQL need not run.
func (w *Workload) Upkeep(relations []Relation) string {
	w.relations = relations
	if len(w.tables()) == 0 || !w.oneIn(8) {
		return ""
	}
	return w.oneOf("OPTIMIZE ", "OPTIMIZE (FULL) ", "VACUUM (OLDER_THAN '0 s', ORPHANS_OLDER_THAN '0 s') ") + pick(&w.Generator, w.tables()).Name
}
