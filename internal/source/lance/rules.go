package lance

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
)

// rulesKey holds a field's rules as JSON. They lie in its own metadata so that they follow it when another writer renames or drops it.
const (
	rulesKey    = "lancegate:rules"
	rulesFormat = 1
)

// rules is part of the stored format.
type rules struct {
	Format  int    `json:"format"`
	Default string `json:"default,omitempty"`
	// NotNull is for a field that Lance knows as nullable.
	NotNull     bool          `json:"not_null,omitempty"`
	Sequence    *sequenceRule `json:"sequence,omitempty"`
	Keys        []share       `json:"keys,omitempty"`
	Checks      []share       `json:"checks,omitempty"`
	ForeignKeys []share       `json:"foreign_keys,omitempty"`
	Indexes     []share       `json:"indexes,omitempty"`
}

type sequenceRule struct {
	Generation tabledef.Generation `json:"generation"`
	ID         string              `json:"id"`
	Start      int64               `json:"start"`
}

// share makes a field the one at Position among the Width columns of a rule. The first holds the rest of the rule.
// A rule that reads no column has a share in every field.
type share struct {
	Name     string `json:"name"`
	Position int    `json:"position"`
	Width    int    `json:"width"`

	Primary   bool               `json:"primary,omitempty"`
	IsIndex   bool               `json:"is_index,omitempty"`
	Condition tabledef.Formula   `json:"condition,omitzero"`
	Reference tabledef.Reference `json:"reference,omitzero"`
	Layout    tabledef.Layout    `json:"layout,omitzero"`
}

// appendShare adds a column's share of a rule, if it has one.
func appendShare(shares []share, column int, among []int, first share) []share {
	switch first.Width = len(among); {
	case len(among) == 0 || among[0] == column:
		return append(shares, first)
	case slices.Contains(among, column):
		return append(shares, share{Name: first.Name, Position: slices.Index(among, column), Width: len(among)})
	}
	return shares
}

func rulesOf(at int, column tabledef.Column, all *tabledef.Rules) rules {
	r := rules{Format: rulesFormat, Default: column.Default}
	if sequence := sequenceRule(column.Sequence); sequence.Generation != "" {
		sequence.ID, r.Sequence = cmp.Or(sequence.ID, uuid.NewString()), &sequence
	}
	for _, key := range all.Keys {
		r.Keys = appendShare(r.Keys, at, key.Columns, share{Name: key.Name, Primary: key.Primary, IsIndex: key.IsIndex})
	}
	for _, check := range all.Checks {
		r.Checks = appendShare(r.Checks, at, check.Columns, share{Name: check.Name, Condition: check.Condition})
	}
	for _, key := range all.ForeignKeys {
		r.ForeignKeys = appendShare(r.ForeignKeys, at, key.Columns, share{Name: key.Name, Reference: key.Reference})
	}
	for _, index := range all.Declared {
		r.Indexes = appendShare(r.Indexes, at, index.Columns, share{Name: index.Name, Layout: index.Layout})
	}
	return r
}

// storeRules replaces the rules of some fields, and gives each new sequence its id.
func storeRules(fields []*file.Field, columns []tabledef.Column, all tabledef.Rules) error {
	for i, column := range columns {
		r, metadata := rulesOf(i, column, &all), map[string]string{}
		r.NotNull = column.NotNull && fields[i].Nullable
		encoded, err := json.Marshal(r)
		if err != nil {
			return err
		}
		maps.Copy(metadata, fields[i].Metadata)
		if metadata[rulesKey] = string(encoded); reflect.DeepEqual(r, rules{Format: rulesFormat}) {
			delete(metadata, rulesKey)
		}
		fields[i].Metadata = metadata
	}
	return nil
}

// loadRules fails on rules that cannot be obeyed, which makes a table read-only.
func loadRules(fields []*file.Field) ([]rules, error) {
	all := make([]rules, len(fields))
	for i, field := range fields {
		encoded, ok := field.Metadata[rulesKey]
		if !ok {
			continue
		}
		var header struct{ Format int }
		if err := json.Unmarshal([]byte(encoded), &header); err == nil && header.Format > rulesFormat {
			return nil, sqlerr.Unsupported("cannot write to a table whose column %q has rules of format %d", field.Name, header.Format).WithHint("Use a later release of Lancegate.")
		} else if err := json.Unmarshal([]byte(encoded), &all[i]); err != nil {
			return nil, sqlerr.Corrupt("the rules of column %q do not parse: %v", field.Name, err)
		} else if slices.ContainsFunc(all[i].ForeignKeys, share.isBadReference) || slices.ContainsFunc(all[i].Indexes, share.isBadLayout) {
			return nil, sqlerr.Corrupt("the rules of column %q contradict themselves", field.Name)
		}
	}
	return all, nil
}

func (s share) isBadReference() bool {
	for i, position := range slices.Sorted(slices.Values(s.Reference.Positions)) {
		if position != i {
			return true
		}
	}
	return s.Position == 0 && len(s.Reference.Positions) != s.Width
}

func (s share) isBadLayout() bool {
	return s.Position == 0 && (s.Layout.Included < 0 || s.Layout.Included >= len(s.Layout.Parts))
}

// gather puts the rules of one kind together, in the order of their names. One that has lost a column is gone, as in PostgreSQL.
func gather[T any](all []rules, kind func(r rules) []share, build func(first share, columns []int) T) (whole []T) {
	type member struct {
		share
		column int
	}
	members := map[string][]member{}
	for column, r := range all {
		for _, s := range kind(r) {
			members[s.Name] = append(members[s.Name], member{share: s, column: column})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		parts := slices.SortedFunc(slices.Values(members[name]), func(a, b member) int { return cmp.Compare(a.Position, b.Position) })
		var columns []int
		for i, part := range parts {
			if part.Position == i && part.Width > 0 {
				columns = append(columns, part.column)
			}
		}
		if parts[0].Position == 0 && len(columns) == parts[0].Width {
			whole = append(whole, build(parts[0].share, columns))
		}
	}
	return whole
}

// applyRules completes a definition.
func applyRules(definition *tabledef.Table, fields []*file.Field) {
	all, _ := loadRules(fields) // Edit reports a failure
	for i, r := range all {
		definition.Columns[i].NotNull = definition.Columns[i].NotNull || r.NotNull
		if definition.Columns[i].Default = r.Default; r.Sequence != nil {
			definition.Columns[i].Sequence = tabledef.Sequence(*r.Sequence)
		}
	}
	definition.Keys = gather(all, func(r rules) []share { return r.Keys }, func(s share, columns []int) tabledef.Key {
		return tabledef.Key{Name: s.Name, Primary: s.Primary, IsIndex: s.IsIndex, Columns: columns}
	})
	slices.SortStableFunc(definition.Keys, func(a, b tabledef.Key) int { return slices.Compare(a.Columns, b.Columns) })
	definition.Checks = gather(all, func(r rules) []share { return r.Checks }, func(s share, columns []int) tabledef.Check {
		return tabledef.Check{Name: s.Name, Columns: columns, Condition: s.Condition}
	})
	definition.ForeignKeys = gather(all, func(r rules) []share { return r.ForeignKeys }, func(s share, columns []int) tabledef.ForeignKey {
		return tabledef.ForeignKey{Name: s.Name, Columns: columns, Reference: s.Reference}
	})
	definition.Declared = gather(all, func(r rules) []share { return r.Indexes }, func(s share, columns []int) tabledef.Declaration {
		return tabledef.Declaration{Name: s.Name, Columns: columns, Layout: s.Layout}
	})
}
