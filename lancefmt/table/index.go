package table

import (
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/lancefmt/internal/pb"
)

// Index is the manifest's entry for one segment of an index. Segments of one index share a name.
type Index struct {
	ID   uuid.UUID
	Name string
	// Folder is the key under which the segment's files lie, or "" if that is outside the lake.
	Folder string
	// Fields holds the ids of the key columns, and then those in Covering.
	Fields   []int32
	Covering []int32
	// Fragments holds the ids of the fragments that the segment has indexed. Some may be gone.
	Fragments *roaring.Bitmap
	// TypeURL says what kind of index this is, and which message Details holds.
	TypeURL string
	Details []byte
	Version int32
	Files   []IndexFile
}

// IndexFile is one file in a segment's folder.
type IndexFile struct {
	Name string
	Size int64
}

// NewIndex returns an entry with a fresh id and folder.
func (t Table) NewIndex(name string) *Index {
	id := uuid.New()
	return &Index{ID: id, Name: name, Folder: t.Folder + "/_indices/" + id.String(), Fragments: roaring.New()}
}

// indexOf makes an entry that cannot be understood cover nothing, so that it costs only the index.
func (s *Snapshot) indexOf(entry *pb.IndexEntry) *Index {
	index := &Index{
		Name: entry.GetName(), Fields: entry.GetFields(), Covering: entry.GetCoveringFields(), Fragments: roaring.New(),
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
