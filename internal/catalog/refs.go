package catalog

import (
	"context"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const (
	// liveSuffix is lakeFS's own spelling of a branch with its uncommitted changes.
	liveSuffix = "$"
	// refOperators lead from a lakeFS ref to a parent, or to its commit.
	refOperators = "~^@"
)

// scope is where a schema's own tables are.
type scope struct {
	exists bool
	// prefix starts their keys.
	prefix string
	// fixed is the error for a write, or nil.
	fixed error
}

// pins holds the commit that each lakeFS ref stands for in one transaction. It may be shared.
type pins struct{ commits sync.Map }

func (c *Catalog) isLive(schema string) bool {
	return c.refs != nil && strings.HasSuffix(schema, liveSuffix)
}

// BranchOf returns main for "main$" in a lakeFS repository, and any other schema as it is.
func (c *Catalog) BranchOf(schema string) string {
	if c.isLive(schema) {
		return strings.TrimSuffix(schema, liveSuffix)
	}
	return schema
}

// scopeOf leads from a lakeFS ref to its commit. Any other schema is the folder of its name.
func (s *State) scopeOf(ctx context.Context, schema string) (scope, error) {
	prefix, ok := s.catalog.schemaFolder(schema)
	if !ok || s.catalog.refs == nil || s.catalog.isLive(schema) {
		return scope{exists: ok, prefix: prefix}, nil
	} else if schema == s.catalog.root {
		return scope{}, nil
	}
	commit, err := s.commitOf(ctx, schema)
	if commit == "" {
		return scope{}, err
	}
	return scope{exists: true, prefix: commit + "/", fixed: errPinned(schema)}, nil
}

func errPinned(ref string) error {
	return sqlerr.New(sqlerr.ReadOnlyTransaction, "ref %q is read at one lakeFS commit, which cannot be changed", ref).
		WithHint(`A schema such as "main$" is a branch with its uncommitted changes, and takes writes.`)
}

// commitOf returns "" if there is no such ref. An expression such as main~1 counts from the commit that its branch is pinned to.
func (s *State) commitOf(ctx context.Context, ref string) (commit string, err error) {
	if s.sight != nil {
		if pinned, ok := s.sight.pins.commits.Load(ref); ok {
			return pinned.(string), nil
		}
	}
	if at := strings.IndexAny(ref, refOperators); at <= 0 {
		commit, err = s.catalog.refs.Commit(ctx, ref)
	} else if commit, err = s.commitOf(ctx, ref[:at]); commit != "" && ref[at:] != "@" {
		if strings.Trim(ref[at:], "~^0123456789") != "" {
			return "", nil
		}
		commit, err = s.catalog.refs.Commit(ctx, commit+ref[at:])
	}
	if commit == "" || s.sight == nil {
		return commit, err
	}
	pinned, _ := s.sight.pins.commits.LoadOrStore(ref, commit)
	return pinned.(string), nil
}

// pinKey replaces the ref at the start of a key by its commit, and returns the error for a write to that.
func (s *State) pinKey(ctx context.Context, key string) (_ string, fixed, _ error) {
	ref, rest, _ := strings.Cut(key, "/")
	if s.catalog.refs == nil || !store.IsInLake(s.catalog.lake, key) || isCommit(ref) {
		return key, nil, nil
	}
	scope, err := s.scopeOf(ctx, ref)
	if !scope.exists {
		return key, nil, err
	}
	return strings.TrimSuffix(scope.prefix+rest, "/"), scope.fixed, nil
}

func isCommit(ref string) bool { return len(ref) == 64 && strings.Trim(ref, "0123456789abcdef") == "" }

// checkWritable refuses new tables in a schema that is a lakeFS commit, or a repository's root.
func (s *State) checkWritable(ctx context.Context, schema string) error {
	scope, err := s.scopeOf(ctx, schema)
	if err != nil || s.catalog.refs == nil {
		return err
	} else if !scope.exists {
		return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q is not a branch of the lakeFS repository, and cannot hold tables", schema).
			WithHint(`A schema such as "main$" is a branch with its uncommitted changes, and takes writes.`)
	}
	return scope.fixed
}

// checkNoRef refuses to make or drop what would be a ref.
func (c *Catalog) checkNoRef() error {
	if c.refs == nil {
		return nil
	}
	return sqlerr.Unsupported("the schemas of a lakeFS repository are its refs, which SQL cannot make, rename or drop").WithHint("Use lakeFS for that.")
}

// checkRecordable says beforehand that a repository has no place for the lake's record.
func (c *Catalog) checkRecordable(ctx context.Context) error {
	if c.refs == nil {
		return nil
	}
	branches, err := c.lake.List(ctx, "")
	if err == nil && !slices.Contains(branches, store.Entry{Name: record.Root, Folder: true}) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "views, renames and drops need the lake's record, and the repository has no branch for it").
			WithHint("Make a branch named %s in lakeFS.", record.Root)
	}
	return err
}

// splitRef takes a schema for a branch or a tag of Lance tables: "ref" for those in the root, or "schema@ref".
func (c *Catalog) splitRef(schema string) (base, ref string) {
	if base, ref, isQualified := strings.Cut(schema, "@"); isQualified {
		return base, ref
	}
	return c.root, schema
}

// lanceRef finds a table's branch or tag under the name of a schema that the lake does not have.
func (s *State) lanceRef(ctx context.Context, name tabledef.Name) (_ Place, exists bool, _ error) {
	if name.Schema == s.catalog.root || system.IsSchema(name.Schema) || name.Schema == system.Temporary {
		return Place{}, false, nil
	}
	base, ref := s.catalog.splitRef(name.Schema)
	own, _, err := s.locate(ctx, tabledef.Name{Schema: base, Table: name.Table}, inLake)
	if own.Format != tabledef.LanceFormat || own.declared != nil && (own.declared.failure != nil || s.checkDeclared(ctx, own) != nil) {
		return Place{}, false, err
	}
	folder, cursor, err := own.Ref(ctx, ref)
	if folder == "" {
		return Place{}, false, err
	} else if isTaken, err := s.HasSchema(ctx, name.Schema); isTaken || err != nil {
		return Place{}, false, err
	}
	place := s.catalog.at(name, folder)
	place.baseSchema = base
	place.cursor, place.Fixed = cursor, sqlerr.New(sqlerr.ReadOnlyTransaction, "%q is a branch or a tag of table %q, and can only be read", ref, name.Table)
	return place, true, nil
}

// lanceRefTables returns the tables that have the branch or the tag that a schema names.
func (s *State) lanceRefTables(ctx context.Context, schema string) (tables []tabledef.Name, _ error) {
	base, _ := s.catalog.splitRef(schema)
	names, err := s.ownCandidates(ctx, base)
	for i := 0; i < len(names) && store.Outage(err) == nil; i++ {
		var exists bool
		names[i].Schema = schema
		if _, exists, err = s.lanceRef(ctx, names[i]); exists {
			tables = append(tables, names[i])
		}
	}
	return tables, store.Outage(err)
}

// BaseOf returns the name whose data another shows, or a name itself. It takes off a cursor and "_ro", and leads from a Lance
// branch or tag to its table's schema, and from "main~1" and "main$" to the lakeFS ref main. A lakeFS tag or commit id is its own base.
func (s *State) BaseOf(ctx context.Context, name tabledef.Name) (tabledef.Name, error) {
	bare, _ := splitCursor(name)
	stem := tabledef.Name{Schema: name.Schema, Table: strings.TrimSuffix(bare.Table, readOptimizedSuffix)}
	for _, where := range []reach{inLake, beyondLake} {
		for _, spelled := range slices.Compact([]tabledef.Name{name, bare, stem}) {
			place, exists, err := s.locate(ctx, spelled, where)
			if err != nil {
				return name, err
			} else if !exists && s.Views[spelled] == nil || spelled != name && spelled != bare && place.Format != tabledef.HudiFormat {
				continue
			} else if at := strings.IndexAny(spelled.Schema, refOperators+liveSuffix); at > 0 && s.catalog.refs != nil && place.baseSchema == "" {
				place.baseSchema = spelled.Schema[:at]
			}
			if place.baseSchema == "" {
				return spelled, nil
			}
			return s.BaseOf(ctx, tabledef.Name{Schema: place.baseSchema, Table: spelled.Table})
		}
	}
	return name, nil
}
