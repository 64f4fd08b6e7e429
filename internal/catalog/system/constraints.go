package system

import (
	"fmt"
	"strconv"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

func (q *query) eachKey(visit func(index *relation, key *tabledef.Key)) error {
	return q.eachIndex(func(r *relation) {
		if r.index.Key != nil {
			visit(r, r.index.Key)
		}
	})
}

// fillConstraints gives a key the oid of its index. Oids need only differ within one catalog.
func fillConstraints(q *query) error {
	return q.eachKey(func(r *relation, key *tabledef.Key) {
		var numbers []int
		for _, column := range key.Columns {
			numbers = append(numbers, column+1)
		}
		q.add(row{
			"oid": r.oid, "conname": key.Name, "connamespace": r.schemaOID, "contype": choose(key.Primary, "p", "u"), "convalidated": true,
			"conrelid": r.table.oid, "conindid": r.oid, "conislocal": true, "connoinherit": true, "conkey": numbers,
			"confupdtype": " ", "confdeltype": " ", "confmatchtype": " ",
		})
	})
}

func (q *query) standardKey(r *relation, key *tabledef.Key) row {
	return q.standardName(r.table).with(row{"constraint_catalog": q.Session.Database, "constraint_schema": r.name.Schema, "constraint_name": key.Name})
}

func fillStandardKeys(q *query) error {
	return q.eachKey(func(r *relation, key *tabledef.Key) {
		q.add(q.standardKey(r, key).with(row{
			"constraint_type": key.Kind(), "is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES", "nulls_distinct": nullUnless(!key.Primary, "YES"),
		}))
	})
}

func fillKeyColumns(q *query) error {
	return q.eachKey(func(r *relation, key *tabledef.Key) {
		for i, column := range r.columns() {
			q.add(q.standardKey(r, key).with(row{"column_name": column.Name, "ordinal_position": i + 1}))
		}
	})
}

var identityKinds = map[tabledef.Generation]string{tabledef.Always: "a", tabledef.ByDefault: "d"}

// defaultText shows a serial column's default as PostgreSQL does, since tools recognise it by that. No such relation exists.
func defaultText(table *relation, column tabledef.Column) string {
	if column.Sequence.Generation != tabledef.Serial {
		return column.Default
	}
	sequence := tabledef.ChooseName([]string{table.name.Table, column.Name}, "seq", func(string) bool { return false })
	return fmt.Sprintf("nextval('%s'::regclass)", strings.ReplaceAll(expr.Identifier(sequence), "'", "''"))
}

func fillDefaults(q *query) error {
	start := func(r *relation) row { return row{"adrelid": r.oid} }
	return q.eachTable(true, start, func(r *relation, listed row) {
		for i, column := range r.columns() {
			if text := defaultText(r, column); text != "" {
				q.add(listed.with(row{"oid": defaultOIDs.assign([]string{fmt.Sprint(r.oid, " ", i)})[0], "adnum": i + 1, "adbin": text}))
			}
		}
	})
}

// standardDefault returns what information_schema says of where a column's values come from.
func standardDefault(table *relation, column tabledef.Column) row {
	text, isIdentity := defaultText(table, column), identityKinds[column.Sequence.Generation] != ""
	return row{
		"column_default": nullUnless(text != "", text), "is_identity": yesOrNo(isIdentity),
		"identity_generation": nullUnless(isIdentity, strings.ToUpper(string(column.Sequence.Generation))),
		"identity_start":      nullUnless(isIdentity, strconv.FormatInt(column.Sequence.Start, 10)), "identity_increment": nullUnless(isIdentity, "1"),
	}
}
