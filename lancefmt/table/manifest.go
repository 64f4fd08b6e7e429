package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// Feature flags, which a manifest sets in a reader word, a writer word or both.
const (
	flagDeletions           = 1 << 0
	flagStableRowIDs        = 1 << 1
	flagObsoleteV2          = 1 << 2
	flagConfig              = 1 << 3
	flagBasePaths           = 1 << 4
	flagNoTransactionFile   = 1 << 5
	flagCoveredIndexes      = 1 << 7
	flagMixedVersions       = 1 << 8
	flagIndependentCovering = 1 << 13
	flagManagedBlobs        = 1 << 14 // costs only the blob columns
	flagUniqueFieldIDs      = 1 << 15
	flagAddressIndexes      = 1 << 18 // binds only writers that move rows or extend others' indexes

	knownFlags = flagDeletions | flagStableRowIDs | flagObsoleteV2 | flagConfig | flagBasePaths | flagNoTransactionFile |
		flagCoveredIndexes | flagMixedVersions | flagIndependentCovering | flagManagedBlobs | flagUniqueFieldIDs | flagAddressIndexes
)

var unsupportedFlagNames = map[int]string{
	6: "data overlay files", 9: "fragment reuse with stable row ids", 10: "tagged fragment reuse",
	11: "spilled row lineage", 12: "fragment trees",
	16: "zone statistics seeds", 17: "object metadata", 19: "inline deletions",
}

func checkFlags(word uint64, verb string) error {
	if word&^knownFlags == 0 {
		return nil
	}
	bit := bits.TrailingZeros64(word &^ knownFlags)
	feature := fmt.Sprintf("feature flag %d", uint64(1)<<bit)
	if name, ok := unsupportedFlagNames[bit]; ok {
		feature = name + " (" + feature + ")"
	}
	return sqlerr.Unsupported("cannot %s a Lance table that uses %s", verb, feature).
		WithHint("Write a copy of the table without that feature.")
}

// contents is a manifest file: optional index and transaction sections and then the manifest, each
// behind a u32 length. The last 16 bytes are the manifest's u64 offset, u16 0, u16 2 and "LANC".
type contents struct {
	manifest *pb.Manifest
	indexes  []*pb.IndexEntry
	// transaction is nil if it is only in its own file.
	transaction *pb.Transaction
	// unwritten holds, by fragment, the deleted rows whose files do not exist yet.
	unwritten map[uint32]*roaring.Bitmap
	// held stands in for the lake for the data files that are not in it yet, by their paths.
	held map[string]store.Store
	// serials holds, by path, the numbers of the rows that a preview adds.
	serials map[string][]file.Range
}

const manifestTrailer = "\x00\x00\x02\x00LANC"

// decodeManifest refuses a table that needs an unknown feature to be read.
func decodeManifest(data []byte) (contents, error) {
	c, err := decodeSections(data)
	return c, cmp.Or(checkFlags(c.manifest.GetReaderFlags(), "read"), checkCoveringFlags(c.manifest), err)
}

// decodeSections returns the manifest even if another section is damaged.
func decodeSections(data []byte) (contents, error) {
	if len(data) < 16 || string(data[len(data)-4:]) != "LANC" {
		return contents{}, sqlerr.Corrupt("the file is truncated, or is not a Lance manifest")
	}
	section := func(offset uint64, into proto.Message) error {
		cursor := codec.Cursor{Data: data}
		cursor.Take(offset)
		if message := cursor.Take(cursor.Uint(4)); message == nil || proto.Unmarshal(message, into) != nil {
			return sqlerr.Corrupt("the section at offset %d does not parse", offset)
		}
		return nil
	}
	c := contents{manifest: &pb.Manifest{}}
	if err := section(binary.LittleEndian.Uint64(data[len(data)-16:]), c.manifest); err != nil {
		return contents{}, err
	}
	if offset := c.manifest.IndexSectionOffset; offset != nil {
		var indexes pb.IndexSection
		if err := section(*offset, &indexes); err != nil {
			return c, err
		}
		c.indexes = indexes.GetEntries()
	}
	for _, offset := range []*uint64{c.manifest.OldTransactionOffset, c.manifest.TransactionOffset} {
		if transaction := new(pb.Transaction); offset != nil && section(*offset, transaction) == nil {
			c.transaction = transaction
		}
	}
	return c, nil
}

// encode also sets the manifest's offsets.
func (c contents) encode() (data []byte, err error) {
	section := func(message proto.Message) uint64 {
		offset := uint64(len(data))
		if err == nil {
			data = binary.LittleEndian.AppendUint32(data, uint32(proto.Size(message)))
			data, err = proto.MarshalOptions{}.MarshalAppend(data, message)
		}
		return offset
	}
	m := c.manifest
	m.IndexSectionOffset, m.OldTransactionOffset, m.TransactionOffset, m.AuxDataOffset = nil, nil, nil, 0
	if len(c.indexes) > 0 {
		m.IndexSectionOffset = new(section(&pb.IndexSection{Entries: c.indexes}))
	}
	if c.transaction != nil {
		m.TransactionOffset = new(section(c.transaction))
	}
	offset := section(m)
	return append(binary.LittleEndian.AppendUint64(data, offset), manifestTrailer...), err
}
