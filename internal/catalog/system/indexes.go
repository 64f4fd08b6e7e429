package system

import (
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

func (r *relation) indexColumns() (indexed []tabledef.Column) {
	columns := r.summary.value.Columns
	for i, at := range slices.Concat(r.index.Keys, r.index.Include) {
		if at >= 0 {
			indexed = append(indexed, tabledef.Column{Name: columns[at].Name, TypeOID: columns[at].TypeOID, TypeMod: columns[at].TypeMod})
			continue
		}
		part := r.index.Declared.Parts[i]
		for n, stem := 1, part.Label; slices.ContainsFunc(indexed, func(c tabledef.Column) bool { return c.Name == part.Label }); n++ {
			part.Label = stem + strconv.Itoa(n)
		}
		indexed = append(indexed, tabledef.Column{Name: part.Label, TypeOID: choose(types().byOID[part.TypeOID] == nil, pgtypes.Text.OID, part.TypeOID), TypeMod: -1})
	}
	return indexed
}

// readColumns returns those of an index's table that the index needs.
func (r *relation) readColumns() []int {
	if r.index.Declared != nil {
		return r.index.Declared.Columns
	}
	return slices.Concat(r.index.Keys, r.index.Include)
}

func fillIndexes(q *query) error {
	const descendingBit, nullsFirstBit = 1, 2
	return q.eachIndex(func(r *relation) {
		var (
			collations, classes []uint32
			options             []int
			expressions         []string
			where               string
		)
		table, declared, columns := r.summary.value.Table, r.index.Declared, r.columns()
		for i, at := range r.index.Keys {
			part := tabledef.IndexPart{Class: r.index.Class}
			if declared != nil {
				part = declared.Parts[i]
			}
			collations, classes = append(collations, types().byOID[columns[i].TypeOID].collation), append(classes, classOID(r.index.Method, part.Class))
			if options = append(options, choose(part.Descending, descendingBit, 0)|choose(part.NullsFirst, nullsFirstBit, 0)); at < 0 {
				expressions = append(expressions, part.Spell(false, expr.ColumnNames(table, declared.Columns)))
			}
		}
		if declared != nil {
			where = declared.Where.Spell(false, expr.ColumnNames(table, declared.Columns))
		}
		q.add(row{
			"indexrelid": r.oid, "indrelid": r.table.oid, "indnatts": len(columns), "indnkeyatts": len(classes),
			"indisunique": r.index.Key != nil, "indisprimary": r.index.Key != nil && r.index.Key.Primary,
			"indimmediate": true, "indisvalid": true, "indisready": true, "indislive": true,
			"indkey": numbered(slices.Concat(r.index.Keys, r.index.Include)), "indcollation": collations, "indclass": classes, "indoption": options,
			"indexprs": nullUnless(expressions != nil, strings.Join(expressions, ", ")), "indpred": nullUnless(where != "", where),

			"schemaname": r.name.Schema, "tablename": r.table.name.Table, "indexname": r.name.Table,
			"indexdef": expr.IndexDefinition(q.Snapshot, table, r.index, qualified(r.table.name), false),
			"relid":    r.table.oid, "relname": r.table.name.Table, "indexrelname": r.name.Table,
		})
	})
}
