package indexes

import (
	"context"

	"lancegate/indexes/internal/scalar"
	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// ScalarSpec describes a btree or bitmap index to build.
type ScalarSpec struct {
	Name     string
	Key      *file.Field
	IsBitmap bool
}

// CanBuild reports whether the key's type allows the index.
func (s ScalarSpec) CanBuild() bool {
	return scalar.CanHold(s.Key) && file.V21.CheckWritable(s.Key) == nil
}

// Build writes one segment over all rows of a snapshot, and returns its entry for the caller to commit.
// It is of version 0, which every release of Lance reads.
func (s ScalarSpec) Build(ctx context.Context, snapshot *table.Snapshot) (_ *table.Index, err error) {
	entry := snapshot.Table.NewIndex(s.Name)
	builder := scalar.NewBuilder(snapshot.Table, entry.Folder, s.Key)
	defer func() { builder.Close(ctx, err == nil) }()
	for _, fragment := range snapshot.Fragments {
		if err := s.addFragment(ctx, builder, fragment); err != nil {
			return nil, err
		}
		entry.Fragments.Add(fragment.ID)
	}
	write := builder.WriteTree
	if entry.Fields, entry.TypeURL = []int32{s.Key.ID}, treeTypeURL; s.IsBitmap {
		write, entry.TypeURL = builder.WriteBitmaps, bitmapTypeURL
	}
	entry.Files, err = write(ctx)
	return entry, err
}

func (s ScalarSpec) addFragment(ctx context.Context, builder *scalar.Builder, fragment *table.Fragment) error {
	const batchBytes, maxBatchRows = 4 << 20, 64 << 10
	fields := []*file.Field{s.Key}
	rowBytes, err := fragment.RowBytes(ctx, fields)
	if err != nil {
		return err
	}
	runs, err := liveRuns(ctx, fragment, nil)
	batchRows := min(batchBytes/max(rowBytes, 1)+1, maxBatchRows)
	for len(runs) > 0 && err == nil {
		var (
			ranges []file.Range
			ids    []uint64
			batch  columnar.Batch
		)
		for len(runs) > 0 && len(ids) < batchRows {
			run := &runs[0]
			start, rows := int(uint32(run.address)), min(run.rows, uint64(batchRows-len(ids)))
			ranges = append(ranges, file.Range{Start: start, End: start + int(rows)})
			for i := range rows {
				ids = append(ids, run.id+i)
			}
			if run.id, run.address, run.rows = run.id+rows, run.address+rows, run.rows-rows; run.rows == 0 {
				runs = runs[1:]
			}
		}
		if batch, err = fragment.Read(ctx, fields, ranges); err == nil {
			err = builder.Add(ctx, batch.Columns[0], ids)
		}
	}
	return err
}
