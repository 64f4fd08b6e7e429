package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// declare keeps a schema that exists from vanishing with its folder.
func (s *State) declare(schema string) {
	if schema != s.catalog.root {
		s.Schemas[schema] = record.Schema{Comment: s.Schemas[schema].Comment}
	}
}

// HasSchema reports whether a schema exists.
func (s *State) HasSchema(ctx context.Context, schema string) (bool, error) {
	if _, ok := s.catalog.schemaFolder(schema); !ok || schema == s.catalog.root {
		return ok || system.IsSchema(schema), nil
	} else if _, isListed := s.Schemas[schema]; !isListed {
		entries, err := s.catalog.lake.List(ctx, "")
		if err != nil || !slices.Contains(entries, store.Entry{Name: schema, Folder: true}) {
			return false, err
		}
	}
	return s.isSchema(ctx, schema)
}

// isSchema is HasSchema for a name that the record or the lake's root lists.
func (s *State) isSchema(ctx context.Context, schema string) (bool, error) {
	if listed, isListed := s.Schemas[schema]; listed.Dropped {
		members, err := s.Members(ctx, schema)
		return members != nil, err
	} else if isListed {
		return true, nil
	}
	isTable, err := s.catalog.at(tabledef.Name{}, schema).Exists(ctx)
	return !isTable, err
}

// Candidates returns the names in a schema that may be tables, in order.
func (s *State) Candidates(ctx context.Context, schema string) (names []tabledef.Name, _ error) {
	prefix, ok := s.catalog.schemaFolder(schema)
	if !ok {
		return nil, nil
	}
	entries, err := s.catalog.lake.List(ctx, strings.TrimSuffix(prefix, "/"))
	for _, entry := range entries {
		if entry.Folder && isFolderName(entry.Name) {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(entry.Name, lanceSuffix)})
		}
	}
	for folder := range s.planned {
		if table, isInside := strings.CutPrefix(folder, prefix); isInside && isFolderName(table) {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(table, lanceSuffix)})
		}
	}
	return sortedIn(schema, slices.AppendSeq(names, maps.Keys(s.Folders))), err
}

func sortedIn(schema string, names []tabledef.Name) []tabledef.Name {
	names = slices.DeleteFunc(names, func(name tabledef.Name) bool { return name.Schema != schema })
	slices.SortFunc(names, tabledef.Name.Compare)
	return slices.Compact(names)
}

// Members returns the tables and views of a schema, in order.
func (s *State) Members(ctx context.Context, schema string) (members []tabledef.Name, _ error) {
	names, err := s.Candidates(ctx, schema)
	names = sortedIn(schema, slices.AppendSeq(names, maps.Keys(s.Views)))
	for i := 0; i < len(names) && err == nil; i++ {
		var exists bool
		if exists, err = s.Exists(ctx, names[i]); exists {
			members = append(members, names[i])
		}
	}
	return members, err
}

// List opens no table.
func (s *State) List(ctx context.Context) (listed system.Contents, _ error) {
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
			inside[i], err = s.Candidates(ctx, schemas[i])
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

// ErrNoSchema is the error for a schema that does not exist.
func ErrNoSchema(schema string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", schema)
}

func (s *State) needSchema(ctx context.Context, schema string) error {
	if exists, err := s.HasSchema(ctx, schema); exists || err != nil {
		return err
	}
	return ErrNoSchema(schema)
}

// CreateSchema adds a schema, unless it exists.
func (d *Draft) CreateSchema(ctx context.Context, schema string) error {
	if _, ok := d.catalog.schemaFolder(schema); strings.HasPrefix(schema, "pg_") {
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", schema).WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	} else if !ok {
		return sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a schema", schema).
			WithHint(`A schema is a folder, so its name cannot start with ".", hold "/" or end in ".lance".`)
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		isTable, err := s.catalog.at(tabledef.Name{}, schema).Exists(ctx)
		if isTable {
			return sqlerr.New(sqlerr.DuplicateSchema, "schema %q cannot be made, because the folder of that name holds a table", schema)
		}
		s.declare(schema)
		return err
	})
}

// Abandon removes the folder that uncommitted files have left for a schema, if it is empty and the schema was not committed.
func (c *Catalog) Abandon(ctx context.Context, schema string) {
	if state, err := c.committed(ctx); err == nil && c.lake.Folders() != nil {
		if _, isListed := state.Schemas[schema]; !isListed {
			_ = c.lake.Remove(ctx, schema) // which fails unless it is empty
		}
	}
}

// DropSchema removes an empty schema. Files in its folder that belong to no table stay.
func (d *Draft) DropSchema(ctx context.Context, schema string) error {
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		members, err := s.Members(ctx, schema)
		if members != nil {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop schema %s because other objects depend on it", schema).
				WithDetail("%s is in schema %s.", members[0], schema).WithHint(cascadeHint)
		}
		s.Schemas[schema] = record.Schema{Dropped: true}
		return err
	})
}

// CommentOnSchema sets a comment, or with "" removes it.
func (d *Draft) CommentOnSchema(ctx context.Context, schema, comment string) error {
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		err := s.needSchema(ctx, schema)
		s.Schemas[schema] = record.Schema{Comment: comment}
		return err
	})
}
