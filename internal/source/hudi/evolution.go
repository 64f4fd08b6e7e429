package hudi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// evolution follows the columns of a table with "schema on read" through their renames, by their ids.
type evolution struct {
	current evolvedSchema
	// earlier is in the order of the versions.
	earlier []evolvedSchema
}

type evolvedSchema struct {
	// Version is the instant from which files have this schema.
	Version int64          `json:"version_id"`
	Fields  []evolvedField `json:"fields"`
}

type evolvedField struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type any    `json:"type"`
}

func (s *state) readEvolution(ctx context.Context, current string) (*evolution, error) {
	e, folder := &evolution{}, s.metaKey(".schema")
	entries, err := s.Lake.List(store.Fresh(ctx), folder)
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry store.Entry) bool { return !strings.HasSuffix(entry.Name, ".schemacommit") })
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	// The newest file holds all versions.
	data, err := store.ReadAll(ctx, s.Lake, folder+"/"+entries[len(entries)-1].Name)
	if err != nil {
		return nil, err
	}
	var history struct{ Schemas []evolvedSchema }
	if json.Unmarshal(data, &history) != nil || json.Unmarshal([]byte(current), &e.current) != nil || len(history.Schemas) == 0 {
		return nil, sqlerr.Corrupt("the history of the table's schema does not parse")
	}
	e.earlier = history.Schemas
	slices.SortFunc(e.earlier, func(a, b evolvedSchema) int { return cmp.Compare(a.Version, b.Version) })
	return e, nil
}

// nameAt returns the name that a column has in the files of an instant, or "" if it did not exist then.
func (e *evolution) nameAt(name, instant string) (string, error) {
	at := slices.IndexFunc(e.current.Fields, func(field evolvedField) bool { return field.Name == name })
	if at < 0 {
		return name, nil
	}
	now, then := e.current.Fields[at], e.earlier[0]
	written, _ := strconv.ParseInt(instant, 10, 64)
	for _, version := range e.earlier {
		if version.Version <= written {
			then = version
		}
	}
	if at = slices.IndexFunc(then.Fields, func(field evolvedField) bool { return field.ID == now.ID }); at < 0 {
		return "", nil
	}
	before, after := memberIDs(then.Fields[at].Type, "", map[string]any{}), memberIDs(now.Type, "", map[string]any{})
	for path, id := range before {
		for otherPath, otherID := range after {
			if (path == otherPath) != (id == otherID) {
				return "", sqlerr.Unsupported("reading Hudi column %q, a member of which was renamed or replaced, is not supported", name).WithHint("Rewrite the table.")
			}
		}
	}
	return then.Fields[at].Name, nil
}

// memberIDs gathers the id of each member of the records inside a type, by its path.
func memberIDs(t any, path string, ids map[string]any) map[string]any {
	nested, _ := t.(map[string]any)
	members, _ := nested["fields"].([]any)
	for _, member := range members {
		described, _ := member.(map[string]any)
		name, _ := described["name"].(string)
		ids[path+"."+name], _ = described["id"].(float64)
		memberIDs(described["type"], path+"."+name, ids)
	}
	for _, part := range []string{"element", "value"} {
		if nested[part] != nil {
			memberIDs(nested[part], path, ids)
		}
	}
	return ids
}
