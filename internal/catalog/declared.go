package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"weak"

	"lancegate/internal/catalog/record"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// declaration is a table as a definition file or a metastore gives it. It may be shared.
type declaration struct {
	// Entry has keys for its locations.
	tabledef.Entry
	// file is the key of the definition, or empty for a metastore's table.
	file string
	// failure is why the table cannot be opened, or nil.
	failure error
	// partitions is nil unless a metastore lists those of a Parquet table.
	partitions *remembered[[]tabledef.Partition]
	// checked is the Lance version that the folder held when its links were last followed.
	checked atomic.Pointer[weak.Pointer[lance.Source]]
}

// origin names what declares the table.
func (d *declaration) origin() string {
	if d.file == "" {
		return "its entry in the metastore"
	}
	return fmt.Sprintf("definition %q", d.file)
}

// declare takes an entry whose relative locations start from a folder.
func (c *Catalog) declare(entry tabledef.Entry, from, file string) *declaration {
	d := &declaration{Entry: entry, file: file}
	var err error
	if d.Location, err = c.keyOf(from, entry.Location); err == nil && entry.Metadata != "" {
		d.Metadata, err = c.keyOf(from, entry.Metadata)
	}
	if err == nil && entry.Format != tabledef.LanceFormat && formatNamed(entry.Format) == nil {
		err = sqlerr.Unsupported("tables of format %q are not supported", entry.Format)
	}
	if err != nil {
		d.failure = fmt.Errorf("%s: %w", d.origin(), err)
	}
	return d
}

// keyOf is store.Resolve, which also knows the lakefs:// URIs of the repository that the lake is.
func (c *Catalog) keyOf(from, location string) (string, error) {
	if rest, isLakeFS := strings.CutPrefix(location, "lakefs://"); isLakeFS && c.refs != nil && store.IsBelow(rest, c.refs.Repository()) {
		location = "s3://" + rest
	} else if location == "" {
		return "", sqlerr.New(sqlerr.InvalidObjectDefinition, "it has no location")
	}
	key, err := store.Resolve(c.lake, from, location)
	if store.IsBelow(key, record.Root) {
		return "", sqlerr.New(sqlerr.InsufficientPrivilege, "location %q is that of the lake's record", location)
	}
	return key, err
}

// declaredPlace takes the error for a write, if the table's schema is read-only.
func (s *State) declaredPlace(ctx context.Context, name tabledef.Name, declared *declaration, fixed error) (Place, error) {
	place := s.catalog.at(name, declared.Location)
	place.Format, place.declared, place.metadata, place.Fixed = declared.Format, declared, declared.Metadata, fixed
	if declared.failure != nil {
		return place, nil //nolint:nilerr // opening the table reports it
	} else if isBranch, err := place.IsBranch(ctx); err != nil {
		return place, err
	} else if isBranch {
		// Its tags and its own branches are recorded in its table's folder, so VACUUM would not spare what they need.
		place.Fixed = sqlerr.New(sqlerr.ReadOnlyTransaction, "table %q is a branch of a Lance table, and can only be read", name.Table)
	}
	if s.catalog.refs == nil || s.catalog.isLive(name.Schema) {
		return place, nil
	}
	folder, pinned, err := s.pinKey(ctx, declared.Location)
	if place.Table.Folder, place.Fixed = folder, cmp.Or(place.Fixed, pinned); err == nil && place.metadata != "" {
		place.metadata, _, err = s.pinKey(ctx, place.metadata)
	}
	return place, err
}

// openDeclared never finds no table, since that is an error here.
func (s *State) openDeclared(ctx context.Context, place Place, cursor string) (table Table, err error) {
	declared := place.declared
	if declared.failure != nil {
		return table, declared.failure
	} else if checked := declared.checked.Load(); checked != nil && cursor == "" {
		// The same manifest cannot have come to lie behind another link.
		if table, _ = place.open(ctx, nil, ""); table.Lance != nil && table.Lance == checked.Value() {
			return table, nil
		}
	}
	if err := s.checkDeclared(ctx, place); err != nil {
		return Table{}, fmt.Errorf("%s: %w", declared.origin(), err)
	} else if place.partitions, err = s.partitionsOf(ctx, place); err != nil {
		return Table{}, err
	} else if table, err = place.open(ctx, formatNamed(declared.Format), cursor); err != nil {
		return Table{}, err
	} else if !table.Exists() {
		return table, sqlerr.New(sqlerr.UndefinedFile, "%s leads to folder %q, which holds no %s table", declared.origin(), place.Table.Folder, tabledef.FormatTitle(declared.Format))
	} else if table.Lance != nil && cursor == "" {
		declared.checked.Store(new(weak.Make(table.Lance)))
	} else if declared.IsReadOptimized {
		table = table.readOptimized()
	}
	return table, nil
}

// checkDeclared refuses links that lead outside. It also refuses to read the files of a table with versions as plain
// Parquet, which would bring back its deleted rows.
func (s *State) checkDeclared(ctx context.Context, place Place) error {
	if err := store.CheckLinks(s.catalog.lake, place.Table.Folder); err != nil {
		return err
	} else if place.metadata != "" {
		return store.CheckLinks(s.catalog.lake, place.metadata)
	} else if place.Format != tabledef.ParquetFormat {
		return nil
	}
	format, err := place.versionedFormat(ctx)
	if format != "" && err == nil {
		return sqlerr.New(sqlerr.WrongObjectType, "folder %q holds a %s table, and not just Parquet files", place.Table.Folder, tabledef.FormatTitle(format)).
			WithHint("Declare the table's own type.")
	}
	return err
}

// checkOwned refuses to drop or rename a table whose name is not the lake's to take away, or whose folder a definition relies on.
func (s *State) checkOwned(ctx context.Context, place Place, verb string) error {
	refusal := func(reason string, args ...any) *sqlerr.Error {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot %s table %q, because %s", verb, place.Name.Table, fmt.Sprintf(reason, args...))
	}
	switch declared := place.declared; {
	case place.Fixed != nil:
		return place.Fixed
	case declared != nil && declared.file == "":
		return refusal("it belongs to the metastore").WithHint("Change it there.")
	case declared != nil:
		return refusal("%s declares it", declared.origin()).WithHint("Edit or delete that file.")
	}
	for _, schema := range []string{s.catalog.root, place.Name.Schema} {
		prefix, _ := s.catalog.schemaFolder(schema)
		defined, err := s.definitionsIn(ctx, prefix)
		if err != nil {
			return err
		} else if user := defined.inside(place.Table.Folder); user != nil {
			return refusal("%s leads to its folder", user.origin()).WithHint("Edit or delete that file first.")
		}
	}
	return nil
}
