package catalog

import (
	"context"
	"slices"
	"strings"

	"lancegate/internal/source/lance"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Place is a folder that may hold a table of any format.
type Place struct {
	lance.Location
	// Format is known once the table has been located. It stays empty for one that the transaction makes.
	Format string
	// declared is nil unless a definition or a metastore leads here.
	declared *declaration
	// metadata is the key of the file that is declared to be an Iceberg table's current one.
	metadata string
	// baseSchema is that of the table whose branch or tag this is, and cursor the version that a tag stands for.
	baseSchema, cursor string
	// partitions holds those of a Parquet table that a metastore lists, with their keys, while the table is opened. Otherwise it is nil.
	partitions []tabledef.Partition
}

// IsDeclared reports whether a definition or a metastore leads here.
func (p Place) IsDeclared() bool { return p.declared != nil }

// IsKept reports whether upkeep of the whole lake includes the table: it lies in the lake, is not a metastore's, and can be written.
func (p Place) IsKept() bool {
	return p.Fixed == nil && (p.declared == nil || p.declared.file != "" && p.declared.failure == nil && store.IsInLake(p.Table.Lake, p.Table.Folder))
}

// versionedFormat returns the format of the folder's table, or "" if there is none or only Parquet files.
func (p Place) versionedFormat(ctx context.Context) (string, error) {
	if exists, err := p.Exists(ctx); exists || err != nil {
		return tabledef.LanceFormat, err
	}
	for _, f := range formats {
		if f.name == tabledef.ParquetFormat || !p.suits(f) {
			continue
		} else if exists, err := f.at(p).Exists(ctx); exists || err != nil {
			return f.name, err
		}
	}
	return "", nil
}

// suits reports whether a folder's name allows a format. A spare folder ends like a Lance table's, whatever it holds.
func (p Place) suits(f *format) bool {
	return isWritten(f.name) || !strings.HasSuffix(p.Table.Folder, lanceSuffix)
}

// Seal returns a text that tells a table with versions from any other, or "" if there is none.
func (p Place) Seal(ctx context.Context) (string, error) {
	if seal, err := p.Location.Seal(ctx); seal != "" || err != nil {
		return seal, err
	}
	return p.otherSeal(ctx)
}

func (p Place) otherSeal(ctx context.Context) (seal string, err error) {
	for i := 0; i < len(formats) && seal == "" && err == nil; i++ {
		if formats[i].name != tabledef.ParquetFormat && p.suits(formats[i]) {
			seal, err = formats[i].at(p).Seal(ctx)
		}
	}
	return seal, err
}

// HasSeal reports whether a table that was located is still the one that a seal was taken from.
func (p Place) HasSeal(ctx context.Context, seal string) (bool, error) {
	if p.Format == tabledef.LanceFormat {
		return p.Location.HasSeal(ctx, seal)
	}
	now, err := p.otherSeal(ctx)
	return now == seal, err
}

// IsAnchored reports whether the folder of a table that was located must not move. Other programs' tables may hold their paths.
func (p Place) IsAnchored(ctx context.Context) (bool, error) {
	if p.Format != "" && !isWritten(p.Format) {
		return true, nil
	}
	return p.Location.IsAnchored(ctx)
}

// Drop deletes a Lance or Hudi table, or what a drop that was cut short has left of one. It spares a table of any other format.
func (p Place) Drop(ctx context.Context) error {
	switch format, err := p.versionedFormat(ctx); {
	case err != nil:
		return err
	case format == tabledef.HudiFormat:
		return p.hudi().Drop(ctx)
	case format == "" || format == tabledef.LanceFormat:
		return p.Location.Drop(ctx)
	}
	return nil
}

// formatIn returns the format of a folder's table, or "" if there is none.
func (s *State) formatIn(ctx context.Context, p Place) (string, error) {
	if format, err := p.versionedFormat(ctx); format != "" || err != nil {
		return format, err
	} else if isPlain, err := s.isPlainTable(ctx, p); !isPlain {
		return "", err
	}
	return tabledef.ParquetFormat, nil
}

// holdsTable is formatIn for a folder in the lake's root, which is otherwise a schema.
func (s *State) holdsTable(ctx context.Context, folder string) (bool, error) {
	if s.catalog.refs != nil {
		return false, nil
	}
	format, err := s.formatIn(ctx, s.catalog.at(tabledef.Name{}, folder))
	return format != "" && err == nil, err
}

// isMark reports whether a name shows that the Parquet files beside it are not a table by themselves. They
// may be those of a table that is being made or deleted.
func isMark(name string) bool {
	return strings.HasPrefix(name, ".hoodie") || name == "_delta_log" || name == "_versions" || name == tabledef.DefinitionsFolder
}

// isHidden follows Hadoop.
func isHidden(name string) bool { return name[0] == '.' || name[0] == '_' }

func isPartitionFolder(name string) bool {
	return strings.Index(name, "=") > 0 && !strings.HasSuffix(name, lanceSuffix)
}

// mayBeParquet reports whether an entry is one that a Parquet table would hold. Hive's files have no suffix.
func mayBeParquet(entry store.Entry) bool {
	if entry.Folder {
		return entry.Name[0] != '.' && isPartitionFolder(entry.Name)
	}
	return !isHidden(entry.Name) && (strings.HasSuffix(strings.ToLower(entry.Name), ".parquet") || !strings.Contains(entry.Name, "."))
}

// isPlainTable reports whether a folder that holds no other table is one of Parquet files. In the lake's
// root it is a schema instead if it was made one, or if it holds a table.
func (s *State) isPlainTable(ctx context.Context, p Place) (bool, error) {
	folder, plain := p.Table.Folder, formatNamed(tabledef.ParquetFormat)
	_, isDropped := s.Dropped[folder]
	if schema, isSchema := s.Schemas[folder]; !p.suits(plain) || isDropped || isSchema && !schema.Dropped {
		return false, nil
	}
	entries, err := s.catalog.lake.List(ctx, folder)
	if !slices.ContainsFunc(entries, mayBeParquet) || slices.ContainsFunc(entries, func(entry store.Entry) bool { return isMark(entry.Name) }) {
		return false, err
	}
	for _, entry := range entries {
		if strings.Contains(folder, "/") {
			break
		} else if !entry.Folder || isPartitionFolder(entry.Name) || isHidden(entry.Name) && !strings.HasSuffix(entry.Name, lanceSuffix) {
			continue
		} else if inner, err := s.formatIn(ctx, s.catalog.at(p.Name, folder+"/"+entry.Name)); inner != "" || err != nil {
			return false, err
		}
	}
	return plain.at(p).Exists(ctx)
}
