package table

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// alteration is what a draft changes beside rows and indexes. Marks share its parts, so they are replaced and never changed.
type alteration struct {
	isAltered bool
	// isExclusive is set if the draft holds only for the very rows of its base.
	isExclusive bool
	// nextField is above every id that the draft has given out.
	nextField int32
	metadata  map[string]string
	fills     []fill
	// independent is nil unless the draft chooses the form of the covering declarations.
	independent *bool
}

// fill is a data file that gives an existing fragment another column.
type fill struct {
	// beside is the path of the fragment's first file, since its id may not be known before the commit.
	beside string
	data   *pb.DataFile
}

// Alter replaces the table's columns. A field is the same column as the one with its id, and keeps its type.
// Indexes on a column that is gone go with it. With exclusive, any commit by a rival is a conflict.
func (d *Draft) Alter(fields []*file.Field, exclusive bool) error {
	err := d.finishFragment()
	d.nextField, d.fields = d.freeFieldID(), fields
	d.isAltered, d.isExclusive = true, d.isExclusive || exclusive
	d.added = slices.DeleteFunc(d.added, func(built builtIndex) bool { return d.lacksAny(built.Fields) })
	return err
}

func (d *Draft) lacksAny(fieldIDs []int32) bool {
	return d.isAltered && slices.ContainsFunc(fieldIDs, func(id int32) bool { return !holdsField(d.fields, id) })
}

func holdsField(fields []*file.Field, id int32) (holds bool) {
	for _, field := range fields {
		field.Walk(func(part *file.Field) { holds = holds || part.ID == id })
	}
	return holds
}

// freeFieldID passes over those of dropped columns, whose values stay in the files.
func (d *Draft) freeFieldID() int32 {
	free := d.nextField
	for _, field := range schema.Flatten(d.fields) {
		free = max(free, field.GetId()+1)
	}
	if d.defines {
		return free
	} else if d.base.manifest.MaxFieldId != nil {
		free = max(free, d.base.manifest.GetMaxFieldId()+1)
	}
	for _, fragment := range d.base.manifest.GetFragments() {
		for _, data := range fragment.GetFiles() {
			for _, id := range data.GetFields() {
				free = max(free, id+1)
			}
		}
	}
	return free
}

// AddField appends a column that is NULL in every row, and gives it an id.
func (d *Draft) AddField(field *file.Field) error {
	return d.Alter(slices.Concat(d.fields, schema.RenumberFrom([]*file.Field{field}, d.freeFieldID())), !field.Nullable)
}

// SetMetadata changes an entry of the schema's metadata. An empty value removes it.
func (d *Draft) SetMetadata(key, value string) {
	changed := map[string]string{}
	maps.Copy(changed, d.metadata)
	changed[key], d.metadata, d.isAltered = value, changed, true
}

// Metadata returns an entry of the schema's metadata, or "".
func (s *Snapshot) Metadata(key string) string { return string(s.manifest.GetSchemaMetadata()[key]) }

// Metadata is that of a snapshot, with the draft's changes.
func (d *Draft) Metadata(key string) string {
	if value, isSet := d.metadata[key]; isSet || d.defines {
		return value
	}
	return d.base.Metadata(key)
}

// Fill stores a column from AddField for the rows of a fragment of the draft's latest preview.
// next returns the values of some rows from an offset on, deleted ones included.
func (d *Draft) Fill(ctx context.Context, fragment *Fragment, field *file.Field, next func(offset int) (arrow.Array, error)) error {
	d.isExclusive = true
	fields, name := []*file.Field{field}, uuid.NewString()+".lance"
	if err := d.version.CheckWritable(field); err != nil {
		return err
	}
	writer, err := file.Create(ctx, d.table.Lake, d.dataKey(name), fields, d.version)
	if err != nil {
		return err
	}
	defer writer.Abort()
	for writer.Rows() < fragment.Rows && err == nil {
		var values arrow.Array
		if values, err = next(writer.Rows()); err == nil {
			err = writer.Write(columnar.Batch{Rows: values.Len(), Columns: []arrow.Array{values}})
		}
	}
	if err != nil {
		return err
	}
	size, err := writer.Finish(nil)
	if err == nil {
		d.fills = append(slices.Clip(d.fills), fill{beside: firstPath(fragment.message), data: d.dataFile(name, fields, size)})
	}
	return err
}

func firstPath(fragment *pb.Fragment) string {
	if len(fragment.GetFiles()) == 0 {
		return ""
	}
	return fragment.GetFiles()[0].GetPath()
}

// DropField removes a column, but not the last. seen is the draft's latest preview.
func (d *Draft) DropField(ctx context.Context, seen *Snapshot, id int32) error {
	const batchRows = 1024
	kept := slices.DeleteFunc(slices.Clone(d.fields), func(field *file.Field) bool { return field.ID == id })
	for _, fragment := range seen.Fragments {
		if slices.ContainsFunc(fragment.message.GetFiles(), func(data *pb.DataFile) bool { return holdsAny(data, kept) }) {
			continue
		}
		// Official readers refuse a fragment without a file, so one of its NULL columns is written out.
		if err := d.Fill(ctx, fragment, kept[0], func(offset int) (arrow.Array, error) {
			return array.MakeArrayOfNull(memory.DefaultAllocator, kept[0].Type, min(batchRows, fragment.Rows-offset)), ctx.Err()
		}); err != nil {
			return err
		}
	}
	return d.Alter(kept, true)
}

func holdsAny(data *pb.DataFile, fields []*file.Field) bool {
	return slices.ContainsFunc(data.GetFields(), func(id int32) bool { return holdsField(fields, id) })
}

// withoutFills returns those of a previewed fragment's files that are committed.
func (d *Draft) withoutFills(files []*pb.DataFile) []*pb.DataFile {
	if d.fills == nil {
		return files
	}
	return slices.DeleteFunc(slices.Clone(files), func(data *pb.DataFile) bool {
		return slices.ContainsFunc(d.fills, func(f fill) bool { return f.data.GetPath() == data.GetPath() })
	})
}

// applyColumns puts the alteration into a version that has the draft's rows already.
func (d *Draft) applyColumns(next *contents) {
	if !d.isAltered {
		return
	}
	m := next.manifest
	fields := schema.Flatten(d.fields)
	for i, field := range fields {
		// The stored message may hold more than we know of.
		if at := slices.IndexFunc(m.GetFields(), func(old *pb.Field) bool { return old.GetId() == field.GetId() }); at >= 0 {
			fields[i] = proto.CloneOf(m.GetFields()[at])
			fields[i].Name, fields[i].Nullable, fields[i].Metadata = field.GetName(), field.GetNullable(), field.GetMetadata()
		}
	}
	if m.Fields = fields; m.MaxFieldId != nil || m.GetWriterFlags()&flagUniqueFieldIDs != 0 {
		m.MaxFieldId = new(d.freeFieldID() - 1)
	}
	for key, value := range d.metadata {
		if delete(m.GetSchemaMetadata(), key); value != "" && m.SchemaMetadata == nil {
			m.SchemaMetadata = map[string][]byte{key: []byte(value)}
		} else if value != "" {
			m.SchemaMetadata[key] = []byte(value)
		}
	}
	filled := map[string][]*pb.DataFile{}
	for _, f := range d.fills {
		filled[f.beside] = append(filled[f.beside], f.data)
	}
	for _, fragment := range m.GetFragments() {
		fragment.Files = append(fragment.Files, filled[firstPath(fragment)]...)
	}
	next.indexes = slices.DeleteFunc(next.indexes, func(entry *pb.IndexEntry) bool {
		return d.lacksAny(entry.GetFields()) || d.lacksAny(entry.GetCoveringFields())
	})
	if next.flagCovering(); d.independent != nil {
		next.setIndependent(*d.independent)
	}
}

// finishColumns makes a commit of what applyColumns has left. A preview keeps the files of dropped
// columns, by which the draft knows its fragments.
func (d *Draft) finishColumns(next *contents, rows *pb.Transaction) *pb.Transaction {
	if !d.isAltered {
		return rows
	}
	m := next.manifest
	for _, fragment := range m.GetFragments() {
		fragment.Files = slices.DeleteFunc(fragment.Files, func(data *pb.DataFile) bool { return !holdsAny(data, d.fields) })
	}
	isNew := func(field *file.Field) bool { return !holdsField(d.base.Fields, field.ID) }
	switch {
	case d.defines:
		return rows
	case d.fills == nil && rows.GetAppend() != nil && len(rows.GetAppend().GetFragments()) == 0 && !slices.ContainsFunc(d.fields, isNew):
		return &pb.Transaction{Project: &pb.Transaction_Project{Fields: m.GetFields()}}
	}
	return &pb.Transaction{Merge: &pb.Transaction_Merge{Fragments: m.GetFragments(), Fields: m.GetFields(), SchemaMetadata: m.GetSchemaMetadata()}}
}
