package table

import (
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// Index is the manifest's entry for one segment of an index. Segments of one index share a name.
type Index struct {
	ID   uuid.UUID
	Name string
	// Folder is the key under which the segment's files lie, or "" if that is outside the lake.
	Folder string
	// Fields holds the ids of the key columns, and then those in Covering, however the manifest declares them.
	// The segment depends on all of them.
	Fields   []int32
	Covering []int32
	// Fragments holds the ids of the fragments that the segment has indexed. Some may be gone.
	Fragments *roaring.Bitmap
	// TypeURL says what kind of index this is, and which message Details holds.
	TypeURL string
	Details []byte
	Version int32
	// Files may be empty, if the writer did not record them.
	Files []IndexFile
}

// IndexFile is one file in a segment's folder.
type IndexFile struct {
	Name string
	Size int64
}

// SizeOf returns the recorded size of one of the segment's files, or 0.
func (i *Index) SizeOf(name string) int64 {
	if at := slices.IndexFunc(i.Files, func(f IndexFile) bool { return f.Name == name }); at >= 0 {
		return i.Files[at].Size
	}
	return 0
}

// OpenIndexFile opens one of a segment's files. It asks the lake for its size only if the entry lacks that.
func (t Table) OpenIndexFile(ctx context.Context, index *Index, name string) (*file.Reader, error) {
	return file.OpenSized(ctx, t.Lake, t.Cache, index.Folder+"/"+name, index.SizeOf(name))
}

// ListedBytes returns the size of a segment's files from a listing of its folder.
func (t Table) ListedBytes(ctx context.Context, index *Index) (int64, error) {
	if index.Folder == "" {
		return 0, nil
	}
	return store.Cached(t.Cache, store.CacheKey{Object: store.Identity{Key: index.Folder}, Kind: "bytes"}, func() (bytes int64, _ int, _ error) {
		items, err := t.Lake.Inventory(ctx, index.Folder)
		for _, item := range items {
			bytes += item.Size
		}
		return bytes, 0, err
	})
}

// NewIndex returns an entry with a fresh id and folder.
func (t Table) NewIndex(name string) *Index {
	id := uuid.New()
	return &Index{ID: id, Name: name, Folder: t.Folder + "/_indices/" + id.String(), Fragments: roaring.New()}
}

// indexOf makes an entry that cannot be understood cover nothing, so that it costs only the index.
func (s *Snapshot) indexOf(entry *pb.IndexEntry) *Index {
	index := &Index{
		Name: entry.GetName(), Fields: slices.Concat(keysOf(entry, s.isIndependent()), entry.GetCoveringFields()),
		Covering: entry.GetCoveringFields(), Fragments: roaring.New(),
		TypeURL: entry.GetDetails().GetTypeUrl(), Details: entry.GetDetails().GetValue(), Version: entry.GetIndexVersion(),
	}
	copy(index.ID[:], entry.GetUuid().GetBytes())
	if folder, err := s.folder(entry.BaseId, "_indices"); err == nil {
		index.Folder = folder + "/" + index.ID.String()
		if fragments, err := decodeBitmap(entry.GetFragmentBitmap()); err == nil {
			index.Fragments = fragments
		}
	}
	for _, f := range entry.GetFiles() {
		index.Files = append(index.Files, IndexFile{Name: f.GetPath(), Size: int64(f.GetSize())})
	}
	return index
}

func (i *Index) entry(tableVersion uint64, fragments *roaring.Bitmap) (*pb.IndexEntry, error) {
	bitmap, err := fragments.ToBytes()
	entry := &pb.IndexEntry{
		Uuid: &pb.IndexEntry_Uuid{Bytes: i.ID[:]}, Name: i.Name, Fields: i.Fields, CoveringFields: i.Covering,
		TableVersion: tableVersion, FragmentBitmap: bitmap, Details: &pb.Typed{TypeUrl: i.TypeURL, Value: i.Details},
		IndexVersion: new(i.Version), CreatedAtMs: new(uint64(time.Now().UnixMilli())),
	}
	for _, f := range i.Files {
		entry.Files = append(entry.Files, &pb.IndexEntry_File{Path: f.Name, Size: uint64(f.Size)})
	}
	return entry, err
}
