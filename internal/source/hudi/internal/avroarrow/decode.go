package avroarrow

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lancegate/internal/columnar"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// Input reads Avro's binary encoding. After the first fault it is empty, and gives zeros.
type Input struct {
	Data     []byte
	isFaulty bool
}

// Fail marks the input as damaged.
func (in *Input) Fail() { in.Data, in.isFaulty = nil, true }

// Finish reports a fault, or bytes that are left over.
func (in *Input) Finish() error {
	if in.isFaulty || len(in.Data) > 0 {
		return sqlerr.Corrupt("an Avro record does not match its schema")
	}
	return nil
}

// Long reads an int or a long.
func (in *Input) Long() int64 {
	n, size := binary.Varint(in.Data)
	if size <= 0 {
		in.Fail()
		return 0
	}
	in.Data = in.Data[size:]
	return n
}

// Fixed reads a number of bytes that the schema gives.
func (in *Input) Fixed(size int) (data []byte) {
	if size > len(in.Data) {
		in.Fail()
		return make([]byte, size)
	}
	data, in.Data = in.Data[:size], in.Data[size:]
	return data
}

// Bytes reads bytes or a string.
func (in *Input) Bytes() []byte {
	size := in.Long()
	if size < 0 || size > int64(len(in.Data)) {
		in.Fail()
		return nil
	}
	return in.Fixed(int(size))
}

// Float reads a float.
func (in *Input) Float() float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(in.Fixed(4)))
}

// Double reads a double.
func (in *Input) Double() float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(in.Fixed(8)))
}

// Each reads the items of an array or a map. It takes an item to need a byte at least.
func (in *Input) Each(item func()) {
	for count := in.Long(); count != 0; count = in.Long() {
		if count < 0 {
			count = -count
			in.Long() // the size of the block
		}
		if count < 0 || count > int64(len(in.Data)) {
			in.Fail()
		}
		for ; count > 0 && !in.isFaulty; count-- {
			item()
		}
	}
}

// Decode turns encoded records into a column for each field.
func (r *Record) Decode(records [][]byte) (columnar.Batch, error) {
	builder := array.NewStructBuilder(memory.DefaultAllocator, r.root.arrow.(*arrow.StructType))
	decode := r.root.decoder(builder)
	for _, record := range records {
		in := Input{Data: record}
		decode(&in)
		if err := in.Finish(); err != nil {
			return columnar.Batch{}, err
		}
	}
	batch := columnar.Batch{Rows: len(records)}
	for i := range r.Fields {
		batch.Columns = append(batch.Columns, builder.FieldBuilder(i).NewArray())
	}
	return batch, nil
}

// decoder returns a function that appends one value to a builder of the node's type.
func (n *node) decoder(into array.Builder) func(in *Input) {
	switch n.kind {
	case "null":
		return func(*Input) { into.AppendNull() }
	case "union":
		branches := make([]func(*Input), len(n.children))
		for i, child := range n.children {
			branches[i] = child.decoder(into)
		}
		return func(in *Input) {
			if branch := in.Long(); branch >= 0 && branch < int64(len(branches)) {
				branches[branch](in)
			} else {
				in.Fail()
			}
		}
	case "record":
		structs, members := into.(*array.StructBuilder), make([]func(*Input), len(n.children))
		for i, child := range n.children {
			members[i] = child.decoder(structs.FieldBuilder(i))
		}
		return func(in *Input) {
			structs.Append(true)
			for _, member := range members {
				member(in)
			}
		}
	case "array":
		lists := into.(*array.ListBuilder)
		item := n.children[0].decoder(lists.ValueBuilder())
		return func(in *Input) { lists.Append(true); in.Each(func() { item(in) }) }
	case "map":
		maps := into.(*array.MapBuilder)
		key, item := (&node{kind: "string"}).decoder(maps.KeyBuilder()), n.children[0].decoder(maps.ItemBuilder())
		return func(in *Input) { maps.Append(true); in.Each(func() { key(in); item(in) }) }
	case "enum":
		return func(in *Input) {
			if at := in.Long(); at >= 0 && at < int64(len(n.symbols)) {
				into.(*array.StringBuilder).Append(n.symbols[at])
			} else {
				in.Fail()
			}
		}
	}
	return n.scalarDecoder(into)
}

func integers[T ~int32 | ~int64](into interface{ Append(T) }) func(*Input) {
	return func(in *Input) { into.Append(T(in.Long())) }
}

func (n *node) scalarDecoder(into array.Builder) func(in *Input) {
	bytes := (*Input).Bytes
	if n.kind == "fixed" {
		bytes = func(in *Input) []byte { return in.Fixed(n.size) }
	}
	switch into := into.(type) {
	case *array.BooleanBuilder:
		return func(in *Input) { into.Append(in.Fixed(1)[0] == 1) }
	case *array.Int32Builder:
		return integers(into)
	case *array.Int64Builder:
		return integers(into)
	case *array.Date32Builder:
		return integers(into)
	case *array.Time32Builder:
		return integers(into)
	case *array.Time64Builder:
		return integers(into)
	case *array.TimestampBuilder:
		return integers(into)
	case *array.Float32Builder:
		return func(in *Input) { into.Append(in.Float()) }
	case *array.Float64Builder:
		return func(in *Input) { into.Append(in.Double()) }
	case *array.StringBuilder:
		return func(in *Input) {
			text := in.Bytes()
			if into.BinaryBuilder.Append(text); !utf8.Valid(text) {
				in.Fail()
			}
		}
	case *array.Decimal128Builder:
		return func(in *Input) {
			if unscaled := parquet.Unscaled(bytes(in)); unscaled.BitLen() < 128 {
				into.Append(decimal128.FromBigInt(unscaled))
			} else {
				in.Fail()
			}
		}
	}
	return func(in *Input) { into.(interface{ Append([]byte) }).Append(bytes(in)) }
}
