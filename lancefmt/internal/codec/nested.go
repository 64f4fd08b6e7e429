package codec

import (
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// listLevel is one depth of a fixed-size list, with the number of items that one value has there.
type listLevel struct {
	items       int
	hasValidity bool
}

// listLevels flattens nested fixed-size lists. itemBits is 0 where no item is stored because all are NULL.
func listLevels(c *pb.Compression_FixedList) (levels []listLevel, itemBits uint64, err error) {
	for items := uint64(1); ; c = c.GetItems().GetFixedList() {
		if c.GetDimension() == 0 || c.GetDimension() > MaxValues/items {
			return nil, 0, sqlerr.Corrupt("a fixed-size list has %d items", c.GetDimension())
		}
		items *= c.GetDimension()
		levels = append(levels, listLevel{items: int(items), hasValidity: c.GetHasValidity()})
		switch inner := c.GetItems(); {
		case inner.GetFlat().GetBits() > 0 && inner.GetFlat().GetScheme() == nil:
			return levels, inner.GetFlat().GetBits(), nil
		case inner.GetConstant() != nil && inner.GetConstant().Value == nil:
			return levels, 0, nil
		case inner.GetFixedList() == nil:
			return nil, 0, unknownCompression(inner)
		}
	}
}

// chunkOfFixedLists reads a validity bitmap for each level that has one, and then the items.
func chunkOfFixedLists(c *pb.Compression_FixedList, buffers [][]byte, n int) (Block, error) {
	levels, itemBits, err := listLevels(c)
	if err != nil {
		return Block{}, err
	}
	lists := Block{Len: n, ItemNulls: make([][]byte, len(levels))}
	for depth, level := range levels {
		if !level.hasValidity {
			continue
		}
		if len(buffers) < 2 {
			return Block{}, short("a chunk of fixed-size lists")
		}
		valid, err := ExpandBits(buffers[0], 0, n*level.items)
		if err != nil {
			return Block{}, err
		}
		lists.ItemNulls[depth], buffers = Invert(valid), buffers[1:]
	}
	return lists, lists.setItems(buffers[0], levels[len(levels)-1].items, itemBits)
}

// setItems leaves a block without any stored item at a Width of 0; see WidenBlank.
func (b *Block) setItems(data []byte, perValue int, itemBits uint64) error {
	if itemBits == 0 {
		return nil
	}
	items, err := Flat(data, b.Len*perValue, itemBits)
	b.Width, b.Data = items.Width*perValue, items.Data
	return err
}

// WidenBlank gives slots of the column's width to fixed-size lists whose items, all NULL, were not stored.
func (b *Block) WidenBlank(width int) {
	if b.Width == 0 && b.ItemNulls != nil && b.Len*width <= MaxBytes {
		b.Width, b.Data = width, make([]byte, b.Len*width)
	}
}

// SplitMembers cuts each fixed-width row into the fields of a packed struct.
func SplitMembers(rows *Block, fieldBits []uint64) (Block, error) {
	packed, start := Block{Len: rows.Len}, 0
	for _, bits := range fieldBits {
		if bits == 0 || bits%8 != 0 || bits/8 > uint64(rows.Width-start) {
			return Block{}, sqlerr.Corrupt("the fields of a packed struct do not fit its rows")
		}
		member := Block{Len: rows.Len, Width: int(bits / 8)}
		member.Data = make([]byte, 0, rows.Len*member.Width)
		for row := range rows.Len {
			member.Data = append(member.Data, rows.Value(row)[start:start+member.Width]...)
		}
		packed.Members, start = append(packed.Members, member), start+member.Width
	}
	return packed, nil
}

// PerValue decodes values that were each compressed on their own, as in a full-zip page.
func PerValue(c *pb.Compression, coded *Block) (Block, error) {
	switch {
	case c.GetFlat() != nil && c.GetFlat().GetScheme() == nil, c.GetVariable() != nil && c.GetVariable().GetScheme() == nil:
		return *coded, nil
	case c.GetFixedList() != nil && coded.Offsets == nil:
		return unzipFixedLists(c.GetFixedList(), coded)
	case c.GetFsst() != nil:
		return ExpandFSST(nil, c.GetFsst().GetSymbolTable(), coded)
	case c.GetGeneral() != nil:
		plain := Block{Offsets: []int{0}}
		for i := range coded.Len {
			value, err := Inflate(c.GetGeneral().GetScheme().GetId(), coded.Value(i))
			if err != nil {
				return Block{}, err
			}
			plain.AppendValue(value)
		}
		return plain, nil
	case c.GetPackedStruct() != nil:
		return SplitMembers(coded, c.GetPackedStruct().GetFieldBits())
	case c.GetVariablePackedStruct() != nil:
		return unzipMembers(c.GetVariablePackedStruct().GetMembers(), coded)
	}
	return Block{}, unknownCompression(c)
}

// unzipFixedLists reads rows that hold their validity bitmaps, each a whole number of bytes, and then their items.
func unzipFixedLists(c *pb.Compression_FixedList, rows *Block) (Block, error) {
	levels, itemBits, err := listLevels(c)
	if err != nil {
		return Block{}, err
	}
	lists, start := Block{Len: rows.Len, ItemNulls: make([][]byte, len(levels))}, 0
	for depth, level := range levels {
		if !level.hasValidity {
			continue
		}
		for row := range rows.Len {
			valid, err := ExpandBits(rows.Value(row), start*8, level.items)
			if err != nil {
				return Block{}, err
			}
			lists.ItemNulls[depth] = append(lists.ItemNulls[depth], Invert(valid)...)
		}
		start += (level.items + 7) / 8
	}
	items := rows.Data
	if start > 0 {
		items = make([]byte, 0, len(rows.Data))
		for row := range rows.Len {
			items = append(items, rows.Value(row)[start:]...)
		}
	}
	return lists, lists.setItems(items, levels[len(levels)-1].items, itemBits)
}

// unzipMembers reads rows that hold each field in turn, with a length before those that vary. A NULL row is empty.
func unzipMembers(members []*pb.Compression_VariablePackedStruct_Member, rows *Block) (Block, error) {
	packed := Block{Len: rows.Len, Members: make([]Block, len(members))}
	for i, member := range members {
		switch bits := member.GetLengthBits(); {
		case bits == 32 || bits == 64:
			packed.Members[i].Offsets = []int{0}
		case member.GetValueBits()/8 > 0 && member.GetValueBits()/8 <= uint64(MaxBytes/max(rows.Len, 1)):
			packed.Members[i].Width = int(member.GetValueBits() / 8)
		default:
			return Block{}, sqlerr.Corrupt("a field of a packed struct has no size")
		}
	}
	for row := range rows.Len {
		cursor := Cursor{Data: rows.Value(row)}
		for i, member := range members {
			switch values := &packed.Members[i]; {
			case len(cursor.Data) == 0:
				values.AppendBlank(1)
			case values.Offsets != nil:
				values.AppendValue(cursor.Take(cursor.Uint(int(member.GetLengthBits() / 8))))
			default:
				values.Data = append(values.Data, cursor.Take(uint64(values.Width))...)
				values.Len++
			}
		}
		if err := cursor.Err("a packed struct"); err != nil {
			return Block{}, err
		}
	}
	for i, member := range members {
		var err error
		if packed.Members[i], err = PerValue(member.GetValues(), &packed.Members[i]); err != nil {
			return Block{}, err
		}
	}
	return packed, nil
}
