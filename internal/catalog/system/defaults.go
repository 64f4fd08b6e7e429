package system

import (
	"fmt"
	"strconv"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

var identityKinds = map[tabledef.Generation]string{tabledef.Always: "a", tabledef.ByDefault: "d"}

func (s *Snapshot) defaultText(table *relation, column tabledef.Column) string {
	if column.Sequence.Generation != tabledef.Serial {
		return column.Default
	}
	name := tabledef.SequenceName(table.name, column)
	shown := choose(s.isSearched(name.Schema), expr.Identifier(name.Table), qualified(name))
	return fmt.Sprintf("nextval('%s'::regclass)", strings.ReplaceAll(shown, "'", "''"))
}

func fillDefaults(q *query) error {
	start := func(r *relation) row { return row{"adrelid": r.oid} }
	return q.eachTable(true, start, func(r *relation, listed row) {
		for i, column := range r.columns() {
			if text := q.defaultText(r, column); text != "" {
				q.add(listed.with(row{"oid": defaultOID(r, i), "adnum": i + 1, "adbin": text}))
			}
		}
	})
}

func defaultOID(table *relation, column int) uint32 {
	return defaultOIDs.assign([]string{fmt.Sprint(table.oid, " ", column)})[0]
}

// standardDefault returns what information_schema says of where a column's values come from.
func (s *Snapshot) standardDefault(table *relation, column tabledef.Column) row {
	text, isIdentity := s.defaultText(table, column), identityKinds[column.Sequence.Generation] != ""
	return row{
		"column_default": nullUnless(text != "", text), "is_identity": yesOrNo(isIdentity),
		"identity_generation": nullUnless(isIdentity, strings.ToUpper(string(column.Sequence.Generation))),
		"identity_start":      nullUnless(isIdentity, strconv.FormatInt(column.Sequence.Start, 10)), "identity_increment": nullUnless(isIdentity, "1"),
		"identity_minimum": nullUnless(isIdentity, "1"), "identity_maximum": nullUnless(isIdentity, strconv.FormatInt(expr.LargestNumber(column), 10)),
	}
}
