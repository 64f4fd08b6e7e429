package table

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// writerRelease must not say "lance": official writers would take it for an old release and start repairs.
var writerRelease = &pb.Manifest_Release{Name: "lancegate", Version: "0.1.0"}

// successor returns a copy of head, which may be nil, as the next version.
func successor(head *Snapshot) (contents, versionName) {
	next, name := contents{manifest: &pb.Manifest{}}, versionName{inverted: true}
	if head != nil {
		next, name = contents{manifest: proto.CloneOf(head.manifest), indexes: slices.Clone(head.indexes)}, head.name
	}
	name.version++
	now := time.Now()
	next.manifest.Version, next.manifest.Tag, next.manifest.Writer = name.version, "", writerRelease
	next.manifest.Timestamp = &pb.Manifest_Timestamp{Seconds: now.Unix(), Nanos: int32(now.Nanosecond())}
	return next, name
}

// applyRows puts the draft's schema, fragments and deletions into next, the successor of head. It
// returns the operation that says so.
func (d *Draft) applyRows(ctx context.Context, next *contents, head *Snapshot) (*pb.Transaction, error) {
	nextID := nextFragmentID(next.manifest)
	if old := next.manifest; d.defines {
		// Fragment and row ids go on counting, so that none means two things in one folder.
		*next = contents{manifest: &pb.Manifest{
			Version: old.GetVersion(), Timestamp: old.GetTimestamp(), Writer: old.GetWriter(),
			MaxFragmentId: old.MaxFragmentId, NextRowId: old.GetNextRowId(),
			Fields: schema.Flatten(d.fields), DataFormat: &pb.Manifest_Release{Name: "lance", Version: d.version.String()},
			ReaderFlags: flagStableRowIDs, WriterFlags: flagStableRowIDs,
		}}
		next.setIndependent(old.GetReaderFlags()&flagIndependentCovering != 0)
	} else if nextID > 0 {
		next.manifest.MaxFragmentId = new(uint32(nextID - 1)) // which must outlast a fragment that is deleted whole
	}
	next.unwritten = map[uint32]*roaring.Bitmap{}
	updated, removed, err := d.applyDeletions(ctx, next, head)
	if err != nil {
		return nil, err
	}
	var added []*pb.Fragment
	m := next.manifest
	for i, staged := range d.fragments {
		if nextID > math.MaxUint32 {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the table has used up its fragment ids")
		} else if staged.liveRows() == 0 {
			continue
		}
		fragment := proto.CloneOf(staged.Fragment)
		fragment.Id, m.MaxFragmentId = nextID, new(uint32(nextID))
		nextID++
		if m.GetReaderFlags()&flagStableRowIDs != 0 {
			if err := d.fragments[i].stamp(fragment, m); err != nil {
				return nil, err
			}
		}
		if staged.deleted != nil {
			next.delete(fragment, staged.deleted)
		}
		m.Fragments, added = append(m.Fragments, fragment), append(added, fragment)
	}
	d.applyColumns(next)
	if err := d.configure(m); err != nil {
		return nil, err
	}
	next.setFlag(flagDeletions, slices.ContainsFunc(m.GetFragments(), func(f *pb.Fragment) bool { return f.GetDeletions() != nil }))
	switch {
	case d.defines:
		return &pb.Transaction{Overwrite: &pb.Transaction_Overwrite{Fragments: added, Fields: m.GetFields()}}, nil
	case len(d.deletions) == 0:
		return &pb.Transaction{Append: &pb.Transaction_Append{Fragments: added}}, nil
	case added == nil:
		return &pb.Transaction{Delete: &pb.Transaction_Delete{Updated: updated, Removed: removed}}, nil
	}
	return &pb.Transaction{Update: &pb.Transaction_Update{Updated: updated, Removed: removed, Added: added}}, nil
}

func (d *Draft) configure(m *pb.Manifest) error {
	if d.Configure == nil {
		return nil
	} else if m.Config == nil {
		m.Config = map[string]string{}
	}
	err := d.Configure(m.GetConfig())
	if len(m.GetConfig()) > 0 {
		m.WriterFlags |= flagConfig
	}
	return err
}

// setFlag sets or clears a feature for both readers and writers.
func (c *contents) setFlag(flag uint64, isUsed bool) {
	c.manifest.ReaderFlags &^= flag
	c.manifest.WriterFlags &^= flag
	if isUsed {
		c.manifest.ReaderFlags |= flag
		c.manifest.WriterFlags |= flag
	}
}

func nextFragmentID(m *pb.Manifest) uint64 {
	var next uint64
	if m.MaxFragmentId != nil {
		next = uint64(m.GetMaxFragmentId()) + 1
	}
	for _, fragment := range m.GetFragments() {
		next = max(next, fragment.GetId()+1)
	}
	return next
}

// applyIndexes changes the index entries of next, whose rows are those of head.
func (d *Draft) applyIndexes(next *contents, head *Snapshot) (*pb.Transaction, error) {
	operation := &pb.Transaction_CreateIndex{}
	next.indexes = slices.DeleteFunc(slices.Clone(next.indexes), func(entry *pb.IndexEntry) bool {
		isRemoved := slices.ContainsFunc(d.removed, func(index *Index) bool {
			return index.Name == entry.GetName() && slices.Equal(index.Fields, entry.GetFields()) || string(index.ID[:]) == string(entry.GetUuid().GetBytes())
		})
		if isRemoved {
			operation.Removed = append(operation.Removed, entry)
		}
		return isRemoved
	})
	for _, index := range d.added {
		if slices.ContainsFunc(next.indexes, func(entry *pb.IndexEntry) bool { return entry.GetName() == index.Name }) {
			return nil, sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", index.Name)
		}
		covered, err := index.stillCovers(head)
		if err != nil {
			return nil, err
		}
		entry, err := index.entry(index.from.Version(), covered)
		if err != nil {
			return nil, err
		}
		operation.Added = append(operation.Added, entry)
	}
	for _, entry := range operation.GetAdded() {
		next.declare(entry)
	}
	next.flagCovering()
	return &pb.Transaction{CreateIndex: operation}, nil
}

// stillCovers leaves out the fragments in which one of the segment's columns was rewritten since it was built.
func (b builtIndex) stillCovers(head *Snapshot) (*roaring.Bitmap, error) {
	var fields []*file.Field
	for _, id := range b.Fields {
		at := slices.IndexFunc(head.Fields, func(f *file.Field) bool { return f.ID == id })
		if at < 0 {
			return nil, conflict("a column of index %q was dropped", b.Name)
		}
		fields = append(fields, head.Fields[at])
	}
	covered := roaring.New()
	for id := range roaring.Values(b.Fragments) {
		if now := head.Fragment(id); now != nil && now.Fingerprint(fields) == b.from.Fragment(id).Fingerprint(fields) {
			covered.Add(id)
		}
	}
	return covered, nil
}
