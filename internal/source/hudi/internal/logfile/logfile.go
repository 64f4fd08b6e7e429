// Package logfile reads the log files of merge-on-read tables, which are runs of blocks. All numbers are big-endian.
//
//	"#HUDI#"  i64 bytes that follow  i32 version  i32 type
//	header    i32 entries, each an i32 key, an i32 length and a text
//	i64 length, content
//	footer    as the header
//	i64 bytes of the block before this field
package logfile

import (
	"bytes"
	"encoding/binary"
	"strings"

	"lancegate/internal/sqlerr"
)

// Kind is the type of a block.
type Kind int

// The kinds, by Hudi's numbers.
const (
	Command Kind = 0
	Delete  Kind = 1
	Avro    Kind = 3
	HFile   Kind = 4
	Parquet Kind = 5
)

// The keys of a header.
const (
	instantKey   = 0
	targetKey    = 1
	schemaKey    = 2
	compactedKey = 4
	partialKey   = 7
)

const magic = "#HUDI#"

// Block shares the memory of its file.
type Block struct {
	Kind Kind
	// Instant is the requested time of the commit that wrote it. Target is the instant that a command rolls back.
	Instant, Target string
	Schema          string
	// Compacted holds the instants whose blocks this one stands for.
	Compacted []string
	// IsPartial is set if the records hold only the columns that changed.
	IsPartial bool
	Content   []byte
}

// input gives zeros once it has run short.
type input struct {
	data    []byte
	isShort bool
}

func (in *input) take(size uint64) (taken []byte) {
	if size > uint64(len(in.data)) {
		in.data, in.isShort = nil, true
		return nil
	}
	taken, in.data = in.data[:size], in.data[size:]
	return taken
}

func (in *input) number(bytes uint64) (n uint64) {
	for _, b := range in.take(bytes) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (in *input) texts() map[uint64]string {
	texts := map[uint64]string{}
	for count := in.number(4); count > 0 && !in.isShort; count-- {
		key := in.number(4)
		texts[key] = string(in.take(in.number(4)))
	}
	return texts
}

// Parse returns a file's whole blocks, and whether it holds other bytes too. A writer that fails leaves
// a torn block, and in table version 6 the next one appends to the same file.
func Parse(data []byte) (blocks []Block, isTorn bool) {
	for len(data) > 0 {
		if block, size := parseBlock(data); size > 0 {
			blocks, data = append(blocks, block), data[size:]
		} else if next := bytes.Index(data[1:], []byte(magic)); next >= 0 {
			data, isTorn = data[1+next:], true
		} else {
			return blocks, true
		}
	}
	return blocks, isTorn
}

// parseBlock returns a size of 0 unless the data starts with a whole block.
func parseBlock(data []byte) (_ Block, size int) {
	outer := input{data: data}
	hasMagic := string(outer.take(uint64(len(magic)))) == magic
	in := input{data: outer.take(outer.number(8))}
	size = len(data) - len(outer.data)
	const trailer = 8
	if !hasMagic || len(in.data) < trailer || binary.BigEndian.Uint64(data[size-trailer:]) != uint64(size-trailer) || in.number(4) != 1 {
		return Block{}, 0
	}
	kind, header := Kind(in.number(4)), in.texts()
	block := Block{
		Kind: kind, Instant: header[instantKey], Target: header[targetKey], Schema: header[schemaKey],
		IsPartial: header[partialKey] == "true", Content: in.take(in.number(8)),
	}
	if header[compactedKey] != "" {
		block.Compacted = strings.Split(header[compactedKey], ",")
	}
	if in.texts(); len(in.data) != trailer {
		return Block{}, 0
	}
	return block, size
}

// Records returns the encoded records of an Avro block.
func (b Block) Records() (records [][]byte, _ error) {
	in := input{data: b.Content}
	in.number(4) // the versions of this block do not differ
	for count := in.number(4); count > 0 && !in.isShort; count-- {
		records = append(records, in.take(in.number(4)))
	}
	if in.isShort || len(in.data) > 0 {
		return nil, sqlerr.Corrupt("the records of a log block do not fill it")
	}
	return records, nil
}
