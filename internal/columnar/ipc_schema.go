package columnar

import "errors"

// Slots of the FlatBuffers tables that make up a schema's message.
const (
	messageKind, messageBodyBytes           = 1, 3
	schemaMetadata                          = 2
	fieldName, fieldChildren, fieldMetadata = 0, 5, 6
	pairKey, pairValue                      = 0, 1
)

// CheckSchemaIPC makes sure that a serialised schema holds all that it declares, since Arrow's reader allocates that on trust.
func CheckSchemaIPC(data []byte) error {
	const schemaKind, growth = 1, 16
	f := &schemaWalk{flatBuffer: flatBuffer{data: data}, room: growth * int64(len(data))}
	start := uint64(4)
	if f.uint(0, 4) == continuation {
		start += 4
	}
	f.data = f.bytes(start, f.uint(start-4, 4))
	message := f.follow(0)
	schema := f.child(message, messageHeader)
	f.fields(schema, schemaFields, 0)
	if f.metadata(schema, schemaMetadata); f.scalar(message, messageKind, 1) != schemaKind || f.scalar(message, messageBodyBytes, 8) != 0 || f.damaged {
		return errors.New("its Arrow schema is damaged")
	}
	return nil
}

// schemaWalk visits what a reader would. Parts can be shared, so room bounds the bytes that they may add up to.
type schemaWalk struct {
	flatBuffer
	room int64
}

func (f *schemaWalk) spend(bytes uint64) {
	f.room -= int64(bytes)
	f.damaged = f.damaged || f.room < 0
}

// each visits the tables of a vector, which may be absent.
func (f *schemaWalk) each(table, slot uint64, visit func(item uint64)) {
	const itemBytes = 64
	if f.slot(table, slot) == 0 {
		return
	}
	count, first := f.vector(table, slot)
	for i := uint64(0); i < count && !f.damaged; i++ {
		f.spend(itemBytes)
		visit(f.follow(first + 4*i))
	}
}

func (f *schemaWalk) text(table, slot uint64) {
	if f.slot(table, slot) != 0 {
		length, first := f.vector(table, slot)
		f.spend(uint64(len(f.bytes(first, length))))
	}
}

func (f *schemaWalk) metadata(table, slot uint64) {
	f.each(table, slot, func(pair uint64) {
		f.text(pair, pairKey)
		f.text(pair, pairValue)
	})
}

func (f *schemaWalk) fields(table, slot uint64, depth int) {
	const maxDepth = 1000
	f.damaged = f.damaged || depth > maxDepth
	f.each(table, slot, func(field uint64) {
		f.text(field, fieldName)
		f.metadata(field, fieldMetadata)
		f.fields(field, fieldChildren, depth+1)
	})
}
