// Package access says who may log in, and what each user may read and write.
package access

import (
	"errors"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Level is how much of a relation a user may use. Each includes those before it.
type Level uint8

// The levels. Write also lets a user make, change and drop the relation.
const (
	None Level = iota
	Read
	Write
)

// Grants is what one user may do. It does not change once made. A nil Grants allows everything in the lake.
type Grants struct {
	isAdmin bool
	// levels has an empty Table for all of a schema, and an empty Schema too for all of the lake.
	levels map[tabledef.Name]Level
}

// add takes "*", "schema.*" or "schema.table", with names spelled as in SQL.
func (g *Grants) add(pattern string, level Level) (err error) {
	var name tabledef.Name
	if pattern = strings.TrimSpace(pattern); pattern != "*" {
		name, err = tabledef.ParseName(pattern)
		if strings.HasSuffix(pattern, ".*") {
			name.Table = ""
		}
		if isPattern := !strings.Contains(pattern, `"`) && (strings.Contains(name.String(), "*") || strings.Count(pattern, ".") > 1); err != nil || name.Schema == "" || isPattern {
			return errors.New(`a grant is "*", "schema.*" or "schema.table"`)
		}
	}
	g.levels[name] = max(g.levels[name], level)
	return nil
}

// IsAdmin reports whether the user may also see and stop the sessions of others.
func (g *Grants) IsAdmin() bool { return g != nil && g.isAdmin }

// Allows takes a name with a schema. An empty Table stands for the schema itself.
func (g *Grants) Allows(name tabledef.Name, level Level) bool {
	return g == nil || g.isAdmin || name.Schema == tabledef.TemporarySchema ||
		max(g.levels[tabledef.Name{}], g.levels[tabledef.Name{Schema: name.Schema}], g.levels[name]) >= level
}

// Shows reports whether the user has a grant on anything in a schema.
func (g *Grants) Shows(schema string) bool {
	if g.Allows(tabledef.Name{Schema: schema}, Read) {
		return true
	}
	for name := range g.levels {
		if name.Schema == schema {
			return true
		}
	}
	return false
}

// Check is Allows with an error.
func (g *Grants) Check(name tabledef.Name, level Level) error {
	if g.Allows(name, level) {
		return nil
	}
	what, pattern := "table "+name.Table, name.String()
	if name.Table == "" {
		what, pattern = "schema "+name.Schema, name.Schema+".*"
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", what).
		WithHint("This takes a %s grant on %s in the server's users file.", map[Level]string{Read: "read", Write: "write"}[level], pattern)
}
