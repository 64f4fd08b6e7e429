package catalog

import (
	"context"
	"slices"

	"lancegate/internal/history"
	"lancegate/internal/source/delta"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/hudi"
	"lancegate/internal/source/iceberg"
	"lancegate/internal/source/parquetdir"
	"lancegate/internal/tabledef"
)

// formats holds all but Lance, in the order in which a folder is tried after that. Parquet comes last, since the others hold such files.
var formats = []*format{
	formatOf(tabledef.HudiFormat, Place.hudi),
	formatOf(tabledef.DeltaFormat, func(p Place) delta.Location { return delta.Location{Place: p.files()} }),
	formatOf(tabledef.IcebergFormat, func(p Place) iceberg.Location {
		return iceberg.Location{Place: p.files(), Metadata: p.metadata}
	}),
	formatOf(tabledef.ParquetFormat, Place.parquet),
}

func (p Place) hudi() hudi.Location {
	return hudi.Location{Name: p.Name, Lake: p.Table.Lake, Cache: p.Table.Cache, Folder: p.Table.Folder}
}

func (p Place) files() fileset.Place { return fileset.Place(p.hudi()) }

func (p Place) parquet() parquetdir.Location {
	location := parquetdir.Location{Place: p.files(), Partitions: p.partitions}
	if p.declared != nil {
		location.Declared = &p.declared.Entry
	}
	return location
}

// Source is one state of a table of any format but Lance.
type Source interface {
	history.Versioned
	tabledef.History
	Summary(ctx context.Context) (*tabledef.Summary, error)
	// Entry and Partitions tell other programs of the table. Their locations are keys of the store.
	Entry(ctx context.Context) (tabledef.Entry, error)
	Partitions(ctx context.Context) ([]tabledef.Partition, error)
}

// prober looks at a folder without opening its table.
type prober interface {
	// Exists reports whether there is a table, readable or not.
	Exists(ctx context.Context) (bool, error)
	// Seal returns a text that tells the table from any other, or "" if there is none.
	Seal(ctx context.Context) (string, error)
}

// format hides the types of one format's package.
type format struct {
	name string
	at   func(Place) prober
	// open returns nil if there is no table.
	open    func(context.Context, Place) (Source, error)
	named   func(Source, tabledef.Name) Source
	earlier func(context.Context, Source, tabledef.Point) (Source, error)
}

type sourceOf[S any] interface {
	comparable
	Source
	Named(name tabledef.Name) S
	At(ctx context.Context, point tabledef.Point) (S, error)
}

type locationOf[S any] interface {
	prober
	Open(ctx context.Context) (S, error)
}

func formatOf[S sourceOf[S], L locationOf[S]](name string, at func(Place) L) *format {
	hide := func(source S, err error) (Source, error) {
		if err != nil || source == *new(S) {
			return nil, err
		}
		return source, nil
	}
	return &format{
		name:  name,
		at:    func(p Place) prober { return at(p) },
		open:  func(ctx context.Context, p Place) (Source, error) { return hide(at(p).Open(ctx)) },
		named: func(source Source, name tabledef.Name) Source { return source.(S).Named(name) },
		earlier: func(ctx context.Context, source Source, point tabledef.Point) (Source, error) {
			return hide(source.(S).At(ctx, point))
		},
	}
}

// formatNamed returns nil for Lance, and for a name that no format has.
func formatNamed(name string) *format {
	if at := slices.IndexFunc(formats, func(f *format) bool { return f.name == name }); at >= 0 {
		return formats[at]
	}
	return nil
}

// isWritten reports whether Lancegate makes tables of a format, and so may move and delete their folders.
func isWritten(format string) bool {
	return format == tabledef.LanceFormat || format == tabledef.HudiFormat
}
