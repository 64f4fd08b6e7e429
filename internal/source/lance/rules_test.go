package lance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

func ruledFields(tb testing.TB) ([]*file.Field, tabledef.Rules) {
	tb.Helper()
	sum := tabledef.Formula{Text: "($1 + $2)", Brief: "$1 + $2"}
	rules := tabledef.Rules{
		Keys:        []tabledef.Key{{Name: "k", Primary: true, Columns: []int{1, 0}}},
		Checks:      []tabledef.Check{{Name: "always", Condition: tabledef.Formula{Text: "true"}}, {Name: "sum", Columns: []int{1, 0}, Condition: sum}},
		ForeignKeys: []tabledef.ForeignKey{{Name: "f", Columns: []int{0, 1}, Reference: tabledef.Reference{ID: "id", Key: "k", Positions: []int{1, 0}}}},
		Declared:    []tabledef.Declaration{{Name: "i", Columns: []int{0, 1}, Layout: tabledef.Layout{Parts: []tabledef.IndexPart{{Formula: sum, Label: "expr"}}}}},
	}
	fields, err := newFields([]tabledef.Column{{Name: "a", TypeOID: pgtypes.Int4.OID, TypeMod: -1}, {Name: "b", TypeOID: pgtypes.Int4.OID, TypeMod: -1}}, rules)
	require.NoError(tb, err)
	return fields, rules
}

func TestRulesReadBackAndGoWithAColumn(t *testing.T) {
	fields, rules := ruledFields(t)
	require.Equal(t, rules, define(tabledef.Name{}, fields).Rules)
	for i := range fields {
		require.Equal(t, tabledef.Rules{Checks: rules.Checks[:1]}, define(tabledef.Name{}, fields[i:i+1]).Rules)
	}
}

// Whatever another writer leaves in the metadata, the rules that are read can be used and described.
func FuzzRules(f *testing.F) {
	fields, _ := ruledFields(f)
	f.Add(fields[0].Metadata[rulesKey], fields[1].Metadata[rulesKey])
	f.Add(`{"indexes":[{"position":1,"layout":{"included":5}}]}`, `{"foreign_keys":[{"width":1,"reference":{"positions":[3]}}]}`)
	f.Add(`{"indexes":[{"position":1,"layout":{"included":5}}]}`, `{"foreign_keys":[{"position":-1,"reference":{"positions":[0]}}]}`)
	f.Add(`{"indexes":[{"width":1,"layout":{"parts":[{"text":"$9"}]}}]}`, `{}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		fields[0].Metadata[rulesKey], fields[1].Metadata[rulesKey] = first, second
		definition := define(tabledef.Name{}, fields)
		for _, key := range definition.ForeignKeys {
			require.ElementsMatch(t, key.Columns, key.AsKey().Columns)
			require.Len(t, key.Positions, len(key.Columns))
		}
		for _, index := range summarise(Location{}, definition, table.Outline{}, nil).Indexes {
			require.Contains(t, expr.IndexDefinition(nil, definition, &index, "t", false), " ON t USING ")
		}
	})
}
