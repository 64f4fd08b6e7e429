package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/catalog/system"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Candidates returns the names in a schema that may be tables, in order. During an outage it lacks those of the metastore.
func (s *State) Candidates(ctx context.Context, schema string) ([]tabledef.Name, error) {
	names, err := s.ownCandidates(ctx, schema)
	return sortedIn(schema, append(names, s.registeredNames(ctx, schema)...)), err
}

func (s *State) ownCandidates(ctx context.Context, schema string) (names []tabledef.Name, _ error) {
	scope, err := s.scopeOf(ctx, schema)
	if !scope.exists {
		return nil, err
	}
	entries, err := s.catalog.lake.List(ctx, strings.TrimSuffix(scope.prefix, "/"))
	defined := noDefinitions
	if err == nil && slices.Contains(entries, store.Entry{Name: tabledef.DefinitionsFolder, Folder: true}) {
		defined, err = s.definitionsIn(ctx, scope.prefix)
	}
	if err != nil {
		return nil, err
	}
	for table := range defined.byName {
		names = append(names, tabledef.Name{Schema: schema, Table: table})
	}
	for _, entry := range entries {
		if entry.Folder && isFolderName(entry.Name) && entry.Name != tabledef.DefinitionsFolder {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(entry.Name, lanceSuffix)})
		}
	}
	for folder := range s.planned {
		if table, isInside := strings.CutPrefix(folder, scope.prefix); isInside && isFolderName(table) {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(table, lanceSuffix)})
		}
	}
	return sortedIn(schema, slices.AppendSeq(names, maps.Keys(s.Folders))), nil
}

func sortedIn(schema string, names []tabledef.Name) []tabledef.Name {
	names = slices.DeleteFunc(names, func(name tabledef.Name) bool { return name.Schema != schema })
	slices.SortFunc(names, tabledef.Name.Compare)
	return slices.Compact(names)
}

// Members returns the tables and views that the lake has in a schema, in order.
func (s *State) Members(ctx context.Context, schema string) (members []tabledef.Name, _ error) {
	names, err := s.ownCandidates(ctx, schema)
	names = sortedIn(schema, slices.AppendSeq(names, maps.Keys(s.Views)))
	for i := 0; i < len(names) && err == nil; i++ {
		var exists bool
		if _, exists, err = s.locate(ctx, names[i], inLake); exists || s.Views[names[i]] != nil {
			members = append(members, names[i])
		}
	}
	return members, err
}

// ListOwn leaves out the metastore. It opens no table.
func (s *State) ListOwn(ctx context.Context) (listed system.Contents, _ error) {
	entries, err := s.catalog.lake.List(ctx, "")
	if err != nil {
		return listed, err
	}
	schemas := slices.AppendSeq([]string{s.catalog.root}, maps.Keys(s.Schemas))
	for _, entry := range entries {
		if _, ok := s.catalog.schemaFolder(entry.Name); ok && entry.Folder {
			schemas = append(schemas, entry.Name)
		}
	}
	slices.Sort(schemas)
	schemas = slices.Compact(schemas)
	inside, exists := make([][]tabledef.Name, len(schemas)), make([]bool, len(schemas))
	err = parallel.For(ctx, len(schemas), func(_, i int) (err error) {
		// A folder that cannot be listed is passed over, so that it hides no other.
		if exists[i] = schemas[i] == s.catalog.root; !exists[i] {
			exists[i], err = s.isSchema(ctx, schemas[i])
		}
		if exists[i] = exists[i] && err == nil; exists[i] {
			inside[i], err = s.ownCandidates(ctx, schemas[i])
		}
		return store.Outage(err)
	})
	copied := s.Clone()
	listed = system.Contents{Schemas: map[string]string{}, Tables: slices.Concat(inside...), Views: copied.Views, Links: copied.Links}
	for i, schema := range schemas {
		if exists[i] {
			listed.Schemas[schema] = s.Schemas[schema].Comment
		}
	}
	return listed, cmp.Or(err, ctx.Err())
}

// List adds to ListOwn the databases of the metastore, and those of some schemas that no listing shows: the other refs
// of a lakeFS repository than its branches, and the branches and tags of Lance tables.
func (s *State) List(ctx context.Context, wanted []string) (system.Contents, error) {
	listed, err := s.ListOwn(ctx)
	if err != nil {
		return listed, err
	}
	for _, schema := range wanted {
		if _, isListed := listed.Schemas[schema]; isListed || system.IsSchema(schema) || schema == system.Temporary {
			continue
		}
		var tables []tabledef.Name
		exists, err := s.hasOwnSchema(ctx, schema)
		if exists {
			tables, err = s.ownCandidates(ctx, schema)
		} else if err == nil {
			tables, err = s.lanceRefTables(ctx, schema)
		}
		if store.Outage(err) != nil {
			return listed, err
		} else if exists || tables != nil {
			listed.Schemas[schema], listed.Foreign = "", append(listed.Foreign, tables...)
		}
	}
	databases := s.liveDatabases(ctx)
	inside := make([][]tabledef.Name, len(databases))
	err = parallel.For(ctx, len(databases), func(_, i int) error {
		inside[i] = s.registeredNames(ctx, databases[i])
		return nil
	})
	for i, database := range databases {
		listed.Schemas[database], listed.Foreign = s.Schemas[database].Comment, append(listed.Foreign, inside[i]...)
	}
	return listed, cmp.Or(err, ctx.Err())
}

// DefinedFolders returns those of the Lance tables that the lake's definitions declare.
func (s *State) DefinedFolders(ctx context.Context) (folders []string, _ error) {
	listed, err := s.ListOwn(ctx)
	for schema := range listed.Schemas {
		prefix, _ := s.catalog.schemaFolder(schema)
		defined, err := s.definitionsIn(ctx, prefix)
		if store.Outage(err) != nil {
			return nil, err
		}
		for _, declared := range cmp.Or(defined, noDefinitions).all {
			if declared.Format == tabledef.LanceFormat && declared.failure == nil {
				folders = append(folders, declared.Location)
			}
		}
	}
	return folders, err
}
