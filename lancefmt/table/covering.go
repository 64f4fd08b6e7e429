package table

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// An entry declares its carried columns in covering_fields, and its fields in one of three ways:
//
//	tail         the keys, then the carried ids; a carried key is listed twice
//	subset       all of them once, the key first
//	independent  the keys alone, under flagIndependentCovering
//
// Index shows all three as the first, which is the one that official releases open.

func (c *contents) isIndependent() bool {
	return c.manifest.GetReaderFlags()&flagIndependentCovering != 0
}

// checkCoveringFlags refuses half of the pair, which leaves open how the entries are to be read.
func checkCoveringFlags(m *pb.Manifest) error {
	const pair = flagCoveredIndexes | flagIndependentCovering
	if (m.GetReaderFlags()|m.GetWriterFlags())&flagIndependentCovering != 0 && m.GetReaderFlags()&m.GetWriterFlags()&pair != pair {
		return sqlerr.Corrupt("feature flag %d must be set together with %d, for readers and for writers", flagIndependentCovering, flagCoveredIndexes)
	}
	return nil
}

func keysOf(entry *pb.IndexEntry, isIndependent bool) []int32 {
	fields, carried := entry.GetFields(), entry.GetCoveringFields()
	if isIndependent || len(fields) == 0 {
		return fields
	} else if keys := len(fields) - len(carried); keys > 0 && slices.Equal(fields[keys:], carried) {
		return fields[:keys]
	}
	others := slices.DeleteFunc(slices.Clone(fields[1:]), func(id int32) bool { return slices.Contains(carried, id) })
	return slices.Concat(fields[:1], others)
}

// redeclared returns a copy of an entry in the independent form, or else in the tail form.
func redeclared(entry *pb.IndexEntry, wasIndependent, isIndependent bool) *pb.IndexEntry {
	entry = proto.CloneOf(entry)
	if entry.Fields = keysOf(entry, wasIndependent); !isIndependent {
		entry.Fields = slices.Concat(entry.GetFields(), entry.GetCoveringFields())
	}
	return entry
}

// declare lists a new entry, which is in the tail form, in the form that the manifest has.
func (c *contents) declare(entry *pb.IndexEntry) {
	c.indexes = append(c.indexes, redeclared(entry, false, c.isIndependent()))
}

// setIndependent changes the flag and every entry together.
func (c *contents) setIndependent(isIndependent bool) {
	for i, entry := range c.indexes {
		c.indexes[i] = redeclared(entry, c.isIndependent(), isIndependent)
	}
	c.setFlag(flagIndependentCovering, isIndependent)
	c.flagCovering()
}

func (c *contents) flagCovering() {
	carries := func(entry *pb.IndexEntry) bool { return len(entry.GetCoveringFields()) > 0 }
	c.setFlag(flagCoveredIndexes, c.isIndependent() || slices.ContainsFunc(c.indexes, carries))
}

// SetIndependentCovering chooses the form of all entries of the version that the commit lands on, and of later ones.
func (d *Draft) SetIndependentCovering(isIndependent bool) {
	d.independent, d.isAltered = &isIndependent, true
}
