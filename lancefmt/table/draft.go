package table

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// fragmentRows is the most rows that a new fragment takes, as with official writers.
const fragmentRows = 1 << 20

// Draft gathers changes to one table. It ends in Commit or Abort, and until Commit nobody else sees them.
type Draft struct {
	// OnRebase may refuse to move the draft from one version to a later one. It may be nil.
	OnRebase func(ctx context.Context, from, to *Snapshot) error
	// Configure may change the table's configuration in the commit of the rows, or refuse that. It may be nil.
	Configure func(config map[string]string) error
	// Reconfigures asks for that commit even if there are no rows.
	Reconfigures bool
	// Claims yields values that no other draft in the same version may claim, such as hashes of keys. It may be nil.
	Claims iter.Seq[[2]uint64]

	table Table
	// base is the version that the changes were made against; nil for a table that did not exist.
	base *Snapshot
	// defines is set if the draft gives the table a new schema and discards all earlier rows.
	defines bool
	fields  []*file.Field
	version file.Version
	alteration

	fragments []stagedFragment
	writer    *file.Writer
	writing   string
	spool     *store.Spool
	// origins describes the rows of the file being written.
	origins []origin
	// written counts the rows of the files that are finished.
	written int
	// deletions holds the rows to delete from committed fragments, by their ids.
	deletions map[uint32]deletion

	added   []builtIndex
	removed []*Index
	// indexFolders holds the folders that no version lists, those of withdrawn segments included.
	indexFolders []string
	// indexesOwnRows is set if a segment names the draft's new rows, whose ids hold only on top of base.
	indexesOwnRows bool
}

// stagedFragment is a finished data file that no version lists yet.
type stagedFragment struct {
	*pb.Fragment
	origins []origin
	// serials is what Fragment.Serials returns.
	serials []file.Range
	// deleted may be nil. Marks share it, so it is replaced and never changed.
	deleted *roaring.Bitmap
	// spool holds the file in memory, or is nil once that is in the lake.
	spool *store.Spool
	// stamped may be nil.
	stamped *stamping
}

// builtIndex is a new segment with the snapshot whose rows it holds.
type builtIndex struct {
	*Index
	from *Snapshot
}

// Define starts a new, empty table with stable row ids. If replacing is not nil, the new table
// becomes the version after it.
func (t Table) Define(fields []*file.Field, replacing *Snapshot) (*Draft, error) {
	if replacing != nil {
		if err := checkFlags(replacing.manifest.GetWriterFlags(), "write to"); err != nil {
			return nil, err
		}
	}
	return &Draft{table: t, base: replacing, defines: true, fields: fields, version: file.V22}, nil
}

// Edit starts changes to an existing table.
func (s *Snapshot) Edit() (*Draft, error) {
	if err := checkFlags(s.manifest.GetWriterFlags(), "write to"); err != nil {
		return nil, err
	}
	format := s.manifest.GetDataFormat().GetVersion()
	for _, version := range []file.Version{file.V20, file.V21, file.V22} {
		if format == version.String() {
			return &Draft{table: s.Table, base: s, fields: s.Fields, version: version}, nil
		}
	}
	return nil, sqlerr.Unsupported("cannot write to a Lance table of file version %q", format)
}

// Defines reports whether the draft came from Define.
func (d *Draft) Defines() bool { return d.defines }

// Fields returns the columns that Append expects.
func (d *Draft) Fields() []*file.Field { return d.fields }

// CheckWritable refuses a table with a column that Append cannot store.
func (d *Draft) CheckWritable() error {
	for _, field := range d.fields {
		if err := d.version.CheckWritable(field); err != nil {
			return err
		}
	}
	return nil
}

// Append writes rows to a data file that no version lists yet.
func (d *Draft) Append(ctx context.Context, batch columnar.Batch) error {
	return d.append(ctx, batch, nil)
}

// append takes the origin of each row, or nil if all are new.
func (d *Draft) append(ctx context.Context, batch columnar.Batch, origins []origin) error {
	for done := 0; done < batch.Rows; {
		if d.writer == nil {
			d.writing, d.spool = uuid.NewString()+".lance", store.NewSpool(d.table.Lake, spoolBytes)
			writer, err := file.Create(ctx, d.spool, d.dataKey(d.writing), d.fields, d.version)
			if err != nil {
				return err
			}
			d.writer = writer
		}
		end := min(batch.Rows, done+fragmentRows-d.writer.Rows())
		if err := d.writer.Write(batch.Slice(done, end)); err != nil {
			return err
		}
		if origins == nil {
			d.origins = extendOrigins(d.origins, origin{rows: end - done, isNew: true})
		} else {
			d.origins = extendOrigins(d.origins, origins[done:end]...)
		}
		if done = end; d.writer.Rows() == fragmentRows {
			if err := d.finishFragment(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Draft) dataKey(name string) string { return d.table.Folder + "/data/" + name }

func (d *Draft) finishFragment() error {
	if d.writer == nil {
		return nil
	}
	size, err := d.writer.Finish(nil)
	if errors.Is(err, fs.ErrNotExist) {
		return errFilesRemoved()
	} else if err != nil {
		return err
	}
	data := d.dataFile(d.writing, d.fields, size)
	d.fragments = append(d.fragments, stagedFragment{
		Fragment: &pb.Fragment{Files: []*pb.DataFile{data}, PhysicalRows: uint64(d.writer.Rows())},
		origins:  d.origins, serials: extend(nil, d.written, d.writer.Rows()),
	})
	if d.written += d.writer.Rows(); d.spool.IsHeld() {
		d.fragments[len(d.fragments)-1].spool = d.spool
	}
	d.writer, d.origins = nil, nil
	return nil
}

func (d *Draft) dataFile(name string, fields []*file.Field, size int64) *pb.DataFile {
	data := &pb.DataFile{Path: name, Fields: d.version.ColumnFields(fields), Major: 2, Minor: uint32(d.version), Size: uint64(size)}
	for column := range data.GetFields() {
		data.Columns = append(data.Columns, int32(column))
	}
	return data
}

// AddIndex declares a segment whose files are written. It holds the rows of from, which is the
// draft's latest preview. The draft now owns the files.
func (d *Draft) AddIndex(index *Index, from *Snapshot) {
	d.indexesOwnRows = d.indexesOwnRows || len(d.fragments) > 0
	d.added, d.indexFolders = append(d.added, builtIndex{Index: index, from: from}), append(d.indexFolders, index.Folder)
}

// RemoveIndex withdraws a segment. A committed one keeps its files, which earlier versions list, and takes
// the rest of its index with it, even segments that others add before the commit.
func (d *Draft) RemoveIndex(index *Index) {
	if at := slices.IndexFunc(d.added, func(b builtIndex) bool { return b.ID == index.ID }); at >= 0 {
		d.added = slices.Delete(d.added, at, at+1)
	} else {
		d.removed = append(d.removed, index)
	}
}

// Preview returns the table as it would be if the draft were committed on top of head.
// A draft from Define ignores head.
func (d *Draft) Preview(ctx context.Context, head *Snapshot) (*Snapshot, error) {
	if err := d.finishFragment(); err != nil {
		return nil, err
	}
	if d.defines {
		head = d.base
	} else if err := d.checkRebase(ctx, head); err != nil {
		return nil, err
	}
	next, name := successor(head)
	if !d.defines && len(d.fragments) == 0 {
		// No row is newer than head, and an index built from this must not claim a later version.
		name.version--
		next.manifest.Version--
	}
	if _, err := d.applyRows(ctx, &next, head); err != nil {
		return nil, err
	}
	next.held, next.serials = heldFiles(d.fragments), serialsByPath(d.fragments)
	preview, err := newSnapshot(d.table, next, name, store.Identity{Key: uuid.NewString()})
	if err != nil || len(d.added)+len(d.removed) == 0 {
		return preview, err
	}
	if _, err := d.applyIndexes(&next, preview); err != nil {
		return nil, err
	}
	return newSnapshot(d.table, next, name, preview.Identity)
}

// Abort removes the files that no version lists. It may follow Commit, successful or not.
func (d *Draft) Abort(ctx context.Context) error {
	failure := d.removeFiles(ctx, &Draft{})
	if exists, err := d.table.Exists(ctx); err == nil && !exists {
		// Only empty folders go, since a rival may be creating the same table.
		for _, folder := range []string{"/data", "/_indices", "/_transactions", "/_versions", ""} {
			_ = d.table.Lake.Remove(ctx, d.table.Folder+folder)
		}
	}
	return failure
}
