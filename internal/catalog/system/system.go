// Package system is pg_catalog and information_schema. Their relations hold nothing: a scan computes
// its rows from the statement's Snapshot, which it finds in the request's environment.
package system

import (
	"embed"
	"iter"
	"maps"
	"strconv"
	"strings"
	"sync"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// The schemas that always exist.
const (
	Catalog  = "pg_catalog"
	Standard = "information_schema"
	Public   = "public"
)

// Temporary is the schema of a session's own tables. It exists once the session has made one.
const Temporary = tabledef.TemporarySchema

// IsSchema reports whether a schema is one of the two that this package holds.
func IsSchema(schema string) bool { return schema == Catalog || schema == Standard }

// Open returns a system relation, or nil.
func Open(name tabledef.Name) pushdown.Source {
	if r := builtIn().byName[name]; r != nil {
		return &source{definition: r.summary.value.Table, fill: allFillers()[name.Table]}
	}
	return nil
}

//go:embed data
var data embed.FS

// records yields the words of each line of a data file. An indented line continues the one above, and # starts a comment.
func records(file string) iter.Seq[[]string] {
	text, _ := data.ReadFile("data/" + file + ".txt") // tests read every file
	return func(yield func([]string) bool) {
		for line := range strings.Lines(strings.ReplaceAll(string(text), "\n\t", " ")) {
			if line[0] != '#' && !yield(strings.Fields(line)) {
				return
			}
		}
	}
}

func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

var builtIn = sync.OnceValue(func() *relationSet {
	var relations []*relation
	for _, schema := range []string{Catalog, Standard} {
		for words := range records(schema) {
			r := &relation{
				oid: uint32(number(words[1])), name: tabledef.Name{Schema: schema, Table: words[0]}, schemaOID: fixedSchemas[schema],
				kind: tableKind, shared: words[2] == "shared",
			}
			if words[2] == "view" {
				r.kind = viewKind
			}
			definition := &tabledef.Table{Name: r.name}
			for _, word := range words[3:] {
				name, typeName, _ := strings.Cut(word, ":")
				typeName, notNull := strings.CutSuffix(typeName, "!")
				t, _ := pgtypes.ParseName(Catalog + "." + typeName) // a test holds every type to be known
				definition.Columns = append(definition.Columns, tabledef.Column{Name: name, TypeOID: t.OID, TypeMod: t.Mod, NotNull: notNull})
			}
			r.exists.set(true)
			r.summary.set(&tabledef.Summary{Table: definition, Rows: -1})
			relations = append(relations, r)
		}
	}
	return newRelationSet(relations)
})

// catalogOID returns the oid of a relation of pg_catalog.
func catalogOID(table string) uint32 {
	return builtIn().byName[tabledef.Name{Schema: Catalog, Table: table}].oid
}

// fillers holds what adds the rows of each relation. The others are empty, as a lake has no such things.
type fillers map[string]func(q *query) error

var allFillers = sync.OnceValue(func() fillers {
	all := fillers{}
	for _, part := range []fillers{relationFillers(), typeFillers(), routineFillers(), serverFillers(), sessionFillers(), standardFillers(), operationFillers()} {
		maps.Copy(all, part)
	}
	return all
})
