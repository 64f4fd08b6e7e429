package lance

import (
	"cmp"
	"encoding/json"
	"maps"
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
	Format   int           `json:"format"`
	Default  string        `json:"default,omitempty"`
	Sequence *sequenceRule `json:"sequence,omitempty"`
	Keys     []keyRule     `json:"keys,omitempty"`
}

type sequenceRule struct {
	Generation tabledef.Generation `json:"generation"`
	ID         string              `json:"id"`
	Start      int64               `json:"start"`
}

// keyRule makes a field the one at Position among the Width of a key.
type keyRule struct {
	Name     string `json:"name"`
	Primary  bool   `json:"primary,omitempty"`
	Position int    `json:"position"`
	Width    int    `json:"width"`
}

// storeRules gives new fields their rules, and each sequence its id.
func storeRules(fields []*file.Field, columns []tabledef.Column, keys []tabledef.Key) error {
	for i, column := range columns {
		r := rules{Format: rulesFormat, Default: column.Default}
		if column.Sequence.Generation != "" {
			r.Sequence = &sequenceRule{Generation: column.Sequence.Generation, ID: uuid.NewString(), Start: column.Sequence.Start}
		}
		for _, key := range keys {
			if at := slices.Index(key.Columns, i); at >= 0 {
				r.Keys = append(r.Keys, keyRule{Name: key.Name, Primary: key.Primary, Position: at, Width: len(key.Columns)})
			}
		}
		if r.Default == "" && r.Sequence == nil && r.Keys == nil {
			continue
		}
		encoded, err := json.Marshal(r)
		if err != nil {
			return err
		}
		metadata := map[string]string{rulesKey: string(encoded)}
		maps.Copy(metadata, fields[i].Metadata)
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
		}
	}
	return all, nil
}

// applyRules completes a definition. A key that has lost a column is gone, as in PostgreSQL.
func applyRules(definition *tabledef.Table, fields []*file.Field) {
	all, _ := loadRules(fields) // Edit reports a failure
	type member struct {
		keyRule
		column int
	}
	members := map[string][]member{}
	for i, r := range all {
		if definition.Columns[i].Default = r.Default; r.Sequence != nil {
			definition.Columns[i].Sequence = tabledef.Sequence(*r.Sequence)
		}
		for _, key := range r.Keys {
			members[key.Name] = append(members[key.Name], member{keyRule: key, column: i})
		}
	}
	for name, parts := range members {
		slices.SortFunc(parts, func(a, b member) int { return cmp.Compare(a.Position, b.Position) })
		key := tabledef.Key{Name: name, Primary: parts[0].Primary}
		for _, part := range parts {
			key.Columns = append(key.Columns, part.column)
		}
		if len(parts) == parts[0].Width {
			definition.Keys = append(definition.Keys, key)
		}
	}
	slices.SortFunc(definition.Keys, func(a, b tabledef.Key) int {
		return cmp.Or(slices.Compare(a.Columns, b.Columns), cmp.Compare(a.Name, b.Name))
	})
}
