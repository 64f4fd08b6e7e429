package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// ErrDuplicate is the error for a name that is taken.
func ErrDuplicate(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

// checkNew refuses a name that a new relation cannot have.
func (s *State) checkNew(ctx context.Context, name tabledef.Name) error {
	if system.IsSchema(name.Schema) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to create %q", name)
	} else if err := s.needSchema(ctx, name.Schema); err != nil {
		return err
	} else if s.catalog.ownFolders(name) == nil || strings.Contains(name.Table, "@") {
		return sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a table", name.Table).
			WithHint(`A table is a folder, so its name cannot start with "." or hold "/" or "@".`)
	}
	exists, err := s.Exists(ctx, name)
	if exists {
		return ErrDuplicate(name.Table)
	}
	return err
}

// checkNewTable is checkNew for a relation that needs a folder.
func (s *State) checkNewTable(ctx context.Context, name tabledef.Name) error {
	if err := s.checkNew(ctx, name); err != nil {
		return err
	}
	return s.checkWritable(ctx, name.Schema)
}

// CreateTable returns where a new table goes. If the transaction has dropped one of the same name, the
// new one may take its place as its next version, so that readers never see a gap.
func (d *Draft) CreateTable(ctx context.Context, name tabledef.Name) (location lance.Location, replacing *lance.Source, _ error) {
	state, err := d.State(ctx)
	if err == nil {
		err = state.checkNewTable(ctx, name)
	}
	if err != nil {
		return location, nil, err
	}
	folder := d.catalog.ownFolders(name)[0]
	for other, dropped := range state.Dropped {
		if dropped.Name == name && dropped.Version == "" && replacing == nil {
			// One that cannot be opened is simply dropped.
			if replacing, _ = d.catalog.at(name, other).Open(ctx, ""); replacing != nil {
				folder = other
			}
		}
	}
	if _, isDropped := state.Dropped[folder]; replacing == nil && (isDropped || state.claimed[folder]) {
		folder = d.catalog.spareFolder(name)
	}
	return d.catalog.at(name, folder).Location, replacing, d.takeFolder(ctx, name, folder, replacing == nil)
}

// takeFolder gives a name to the table that the transaction makes in a folder.
func (d *Draft) takeFolder(ctx context.Context, name tabledef.Name, folder string, isNew bool) error {
	if isNew {
		d.created = append(slices.Clip(d.created), folder)
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		err := s.checkNew(ctx, name)
		if dropped, isDropped := s.Dropped[folder]; err == nil && (s.claimed[folder] || isDropped == isNew || dropped.Version != "") {
			return errConcurrent("the folder for table %q was taken", name.Table)
		} else if isNew {
			s.planned[folder] = true
		}
		delete(s.Dropped, folder)
		s.place(name, folder)
		return err
	})
}

// The changes that take a name from a table.
const dropping, renaming = "drop", "rename"

// identify returns a function that finds an existing table again in a later state, unless its name has come to mean another.
func (d *Draft) identify(ctx context.Context, name tabledef.Name, verb string) (func(context.Context, *State) (string, error), error) {
	state, err := d.State(ctx)
	if err != nil {
		return nil, err
	}
	seen, _, err := state.Locate(ctx, name)
	if err == nil {
		err = state.checkOwned(ctx, seen, verb)
	}
	seal := ""
	if err == nil && verb == dropping && seen.Format != "" && !isWritten(seen.Format) {
		err = sqlerr.Unsupported("DROP is not supported on %s table %q", tabledef.FormatTitle(seen.Format), name.Table).
			WithHint("Lancegate deletes only Lance and Hudi tables. This one exists for as long as folder %q does.", seen.Table.Folder)
	} else if err == nil && !state.planned[seen.Table.Folder] {
		seal, err = seen.Seal(ctx)
	}
	return func(ctx context.Context, s *State) (string, error) {
		location, exists, err := s.Locate(ctx, name)
		if exists = exists && location.declared == nil && location.Fixed == nil; exists && !s.planned[location.Table.Folder] {
			exists, err = location.HasSeal(ctx, seal)
		}
		if !exists && err == nil {
			err = errConcurrent("table %q was dropped or renamed", name.Table)
		}
		return location.Table.Folder, err
	}, err
}

// DropTable removes a table that exists. Its files go once the draft is committed.
func (d *Draft) DropTable(ctx context.Context, name tabledef.Name) error {
	find, err := d.identify(ctx, name, dropping)
	if err != nil {
		return err
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		folder, err := find(ctx, s)
		s.unlinkTable(name)
		if s.place(name); s.planned[folder] {
			s.planned[folder] = false
		} else {
			s.Dropped[folder] = record.Dropped{Name: name}
		}
		if s.catalog.lake.Folders() == nil {
			s.declare(name.Schema) // whose folder may vanish with the table
		}
		return cmp.Or(err, s.keepSchema(ctx, name.Schema))
	})
}

// RenameTable gives a table that exists another name, which may be in another schema.
func (d *Draft) RenameTable(ctx context.Context, from, to tabledef.Name) error {
	find, err := d.identify(ctx, from, renaming)
	if err != nil {
		return err
	}
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		folder, err := find(ctx, s)
		if err != nil {
			return err
		}
		err = s.checkNewTable(ctx, to)
		s.place(from)
		s.place(to, folder)
		s.renameInLinks(from, to)
		return cmp.Or(err, s.keepSchema(ctx, from.Schema))
	})
}
