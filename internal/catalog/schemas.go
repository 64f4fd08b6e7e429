package catalog

import (
	"context"
	"slices"
	"strings"

	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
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

// keepSchema keeps one that loses a table from turning into a table of the stray Parquet files in its folder.
func (s *State) keepSchema(ctx context.Context, schema string) error {
	if _, isListed := s.Schemas[schema]; isListed || schema == s.catalog.root || s.catalog.refs != nil {
		return nil
	}
	entries, err := s.catalog.lake.List(ctx, schema)
	if slices.ContainsFunc(entries, mayBeParquet) {
		s.declare(schema)
	}
	return err
}

// HasSchema reports whether a schema exists, in the lake or as a database of the metastore.
func (s *State) HasSchema(ctx context.Context, schema string) (bool, error) {
	if exists, err := s.hasOwnSchema(ctx, schema); exists || err != nil {
		return exists, err
	}
	return s.isDatabase(ctx, schema)
}

func (s *State) hasOwnSchema(ctx context.Context, schema string) (bool, error) {
	if _, ok := s.catalog.schemaFolder(schema); !ok || schema == s.catalog.root {
		return ok || system.IsSchema(schema), nil
	} else if _, isListed := s.Schemas[schema]; !isListed {
		entries, err := s.catalog.lake.List(ctx, "")
		isListed = slices.Contains(entries, store.Entry{Name: schema, Folder: true})
		if !isListed && err == nil && s.catalog.lake.Folders() == nil {
			isListed, err = s.hasFiles(ctx, schema) // the root of a lakeFS repository shows its branches, and no other ref
		}
		if !isListed {
			return false, err
		}
	}
	return s.isSchema(ctx, schema)
}

// hasFiles reports whether a schema's folder holds anything, or for a lakeFS ref whether that exists.
func (s *State) hasFiles(ctx context.Context, schema string) (bool, error) {
	if s.catalog.refs != nil {
		scope, err := s.scopeOf(ctx, strings.TrimSuffix(schema, liveSuffix))
		return scope.exists, err
	} else if !isFolderName(schema) {
		return false, nil
	}
	entries, err := store.ListFirst(ctx, s.catalog.lake, schema, 1)
	return len(entries) > 0, err
}

// isSchema is hasOwnSchema for a name that the record or the lake's root lists.
func (s *State) isSchema(ctx context.Context, schema string) (bool, error) {
	if listed, isListed := s.Schemas[schema]; listed.Dropped {
		members, err := s.Members(ctx, schema)
		return members != nil, err
	} else if isListed {
		return true, nil
	}
	isTable, err := s.holdsTable(ctx, schema)
	if !isTable && err == nil {
		isTable, err = s.catalog.at(tabledef.Name{}, schema).hudi().IsBegun(ctx)
	}
	return !isTable && err == nil, err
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
	} else if err := d.catalog.checkNoRef(); err != nil {
		return err
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		isTable, err := s.holdsTable(ctx, schema)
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
	if err := d.catalog.checkNoRef(); err != nil {
		return err
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		if slices.Contains(s.databases(ctx), schema) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop or rename schema %s, because it is a database of the metastore", schema)
		}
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
