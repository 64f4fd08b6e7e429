package table

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"sort"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// These fields are in no schema and no file, but are read like others from a table with stable row ids.
var (
	// CreatedVersion and UpdatedVersion are the versions that created and last wrote a row.
	CreatedVersion = &file.Field{ID: math.MinInt32, Name: "_row_created_at_version", Type: arrow.PrimitiveTypes.Int64}
	UpdatedVersion = &file.Field{ID: math.MinInt32 + 1, Name: "_row_last_updated_at_version", Type: arrow.PrimitiveTypes.Int64}
	// UpdatedTime is the time of the second, or NULL once that version has been cleaned up.
	UpdatedTime = &file.Field{ID: math.MinInt32 + 2, Name: "_commit_time", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true}
)

// IsStamp reports whether a field is one of those three.
func IsStamp(field *file.Field) bool { return field.ID <= UpdatedTime.ID }

// Stamp is a run of rows that the same versions created and last wrote.
type Stamp struct {
	file.Range
	Created, Updated uint64
}

// stamps holds what Fragment.Stamps has decoded.
type stamps struct {
	once sync.Once
	runs []Stamp
}

// Stamps divides the fragment's rows by their versions.
func (f *Fragment) Stamps() ([]Stamp, error) {
	f.stamps.once.Do(func() {
		created, updated := f.versionRuns(f.message.GetCreatedAt()), f.versionRuns(f.message.GetUpdatedAt())
		for start := 0; len(created) > 0 && len(updated) > 0; {
			end := min(created[0].End, updated[0].End)
			f.stamps.runs = append(f.stamps.runs, Stamp{Range: file.Range{Start: start, End: end}, Created: created[0].version, Updated: updated[0].version})
			if start = end; created[0].End == end {
				created = created[1:]
			}
			if updated[0].End == end {
				updated = updated[1:]
			}
		}
	})
	if f.stamps.runs == nil && f.Rows > 0 {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "fragment %d does not record the versions that wrote its rows", f.ID).
			WithHint("Early releases of Lance did not. Copy the rows to a new table.")
	}
	return f.stamps.runs, nil
}

func (f *Fragment) readStamps(ctx context.Context, field *file.Field, rows file.Rows) (arrow.Array, error) {
	runs, err := f.Stamps()
	if err != nil {
		return nil, err
	}
	values, validity := make([]int64, 0, rows.Count()), columnar.Validity{Len: rows.Count()}
	var (
		run     Stamp
		written time.Time
	)
	for _, span := range rows.Ranges {
		for offset := range columnar.Each(rows.Picks, span.End-span.Start) {
			if row := span.Start + offset; row >= run.End {
				if run = runs[sort.Search(len(runs), func(i int) bool { return runs[i].End > row })]; field == UpdatedTime {
					if written, err = f.snapshot.TimeOf(ctx, run.Updated); err != nil {
						return nil, err
					}
				}
			}
			value := int64(run.Updated)
			switch field {
			case CreatedVersion:
				value = int64(run.Created)
			case UpdatedTime:
				if value = written.UnixMicro(); written.IsZero() {
					validity.SetNull(len(values))
				}
			}
			values = append(values, value)
		}
	}
	return columnar.Make(field.Type, validity, [][]byte{columnar.Bytes(values)}), nil
}

// TimeOf returns when this version or an earlier one was committed, or zero if that has been cleaned up.
func (s *Snapshot) TimeOf(ctx context.Context, version uint64) (time.Time, error) {
	if version >= s.Version() {
		return commitTime(s.manifest), nil
	} else if known, isKnown := s.times.Load(version); isKnown {
		return known.(time.Time), nil
	}
	name := s.name
	name.version = version
	identity, err := s.Table.Lake.Stat(store.AllowStale(ctx), s.Table.Folder+"/_versions/"+name.String())
	var written time.Time
	if err == nil {
		written, err = store.Cached(s.Table.Cache, store.CacheKey{Object: identity, Kind: "commit time"}, func() (time.Time, int, error) {
			c, err := s.Table.readContents(ctx, "_versions/"+name.String())
			return commitTime(c.manifest), 0, err
		})
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return written, err
	}
	s.times.Store(version, written)
	return written, nil
}
