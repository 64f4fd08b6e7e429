package filter

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// text is a column, perhaps under casts, whose values are ordered by their bytes.
type text struct {
	at int
	// trimmed is set if a cast from character(n) drops trailing spaces, and padded if comparisons ignore them.
	trimmed, padded bool
}

func isCharacter(t pgtypes.Type) bool {
	return isOneOf(t, pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar)
}

// textOf returns nil for a node that is no such column.
func (p *Program) textOf(node *expr.Node) *text {
	column, casts := underCasts(node, func(from, to pgtypes.Type) bool {
		return (isCharacter(from) || from.Is(pgtypes.Name)) && isCharacter(to)
	})
	if column == nil || !isCharacter(column.Type) && !isOneOf(column.Type, pgtypes.Name, pgtypes.Bytea) {
		return nil
	}
	x := &text{at: p.position(column), padded: node.Type.Is(pgtypes.Bpchar)}
	if stored := p.types[x.at].ID(); stored != arrow.STRING && stored != arrow.BINARY {
		return nil
	}
	x.trimmed = slices.ContainsFunc(casts, func(cast *expr.Node) bool {
		return cast.Args[0].Type.Is(pgtypes.Bpchar) && !cast.Type.Is(pgtypes.Bpchar)
	})
	return x
}

// textValues holds where each row's value starts and ends.
type textValues struct {
	starts, ends []int32
	data         string
}

func (v *textValues) at(row int32) string { return v.data[v.starts[row]:v.ends[row]] }

// values serves the given rows, with or without their trailing spaces.
func (x *text) values(in *input, rows []int32, trim bool) textValues {
	offsets, data := columnar.VariableBytes(in.Columns[x.at])
	v := textValues{starts: offsets, ends: offsets[1:], data: unsafe.String(unsafe.SliceData(data), len(data))}
	if trim {
		ends := columnar.Alloc[int32](in.scratch, in.Rows)
		for _, row := range rows {
			ends[row] = offsets[row] + int32(len(strings.TrimRight(v.at(row), " ")))
		}
		v.ends = ends
	}
	return v
}

// compared drops the rows that are NULL, and returns the values of the others as comparisons see them.
func (x *text) compared(in *input, rows []int32) (textValues, []int32) {
	rows = keepNulls(in.Columns[x.at], rows, false)
	return x.values(in, rows, x.trimmed || x.padded), rows
}

func (x *text) constant(value string) string {
	if x.padded {
		return strings.TrimRight(value, " ")
	}
	return value
}

func (x *text) against(constant string, keep outcomes) kernel {
	if keep[0] == keep[2] {
		return x.among([]pgtypes.Value{{Text: constant}}, keep[1])
	}
	constant = x.constant(constant)
	return func(in *input, rows []int32) ([]int32, bool) {
		values, rows := x.compared(in, rows)
		n := 0
		for _, row := range rows {
			rows[n] = row
			n += count(keep[1+strings.Compare(values.at(row), constant)])
		}
		return rows[:n], true
	}
}

// among keeps the rows that equal one of some constants, or else none of them.
func (x *text) among(constants []pgtypes.Value, inside bool) kernel {
	var set textSet
	for _, constant := range constants {
		set.add(x.constant(constant.Text))
	}
	return func(in *input, rows []int32) ([]int32, bool) {
		values, rows := x.compared(in, rows)
		found := columnar.Alloc[byte](in.scratch, in.Rows)
		for _, row := range set.candidates(&values, rows, found, columnar.Alloc[int32](in.scratch, len(rows))) {
			found[row] = byte(count(set.has(values.at(row))))
		}
		return keepMarked(rows, found, byte(count(inside))), true
	}
}

// textSet rules out most strings by their length and first byte, in a loop without branches.
type textSet struct {
	// lengths holds, for each first byte, a bit for each length modulo 64.
	lengths [256]uint64
	members []string
}

func (s *textSet) add(member string) {
	if at, found := slices.BinarySearch(s.members, member); !found {
		s.members = slices.Insert(s.members, at, member)
	}
	if member != "" {
		s.lengths[member[0]] |= 1 << (len(member) & 63)
		return
	}
	// What candidates takes for an empty string's first byte belongs to a neighbour.
	for first := range s.lengths {
		s.lengths[first] |= 1
	}
}

// candidates clears the rows' marks, and fills into with those that may be members.
func (s *textSet) candidates(values *textValues, rows []int32, marks []byte, into []int32) []int32 {
	starts, ends, data := values.starts, values.ends, values.data
	if data == "" {
		return rows
	}
	n, last := 0, int32(len(data)-1)
	for _, row := range rows {
		start := starts[row]
		marks[row], into[n] = 0, row
		n += int(s.lengths[data[min(start, last)]] >> ((ends[row] - start) & 63) & 1)
	}
	return into[:n]
}

func (s *textSet) has(value string) bool {
	const few = 8
	if len(s.members) <= few {
		return slices.Contains(s.members, value)
	}
	_, found := slices.BinarySearch(s.members, value)
	return found
}

// like takes the literal parts of a pattern, between which anything may stand. Padding counts here.
func (x *text) like(parts []string, matching bool) kernel {
	return func(in *input, rows []int32) ([]int32, bool) {
		rows = keepNulls(in.Columns[x.at], rows, false)
		n, values := 0, x.values(in, rows, x.trimmed)
		for _, row := range rows {
			rows[n] = row
			n += count(holdsInOrder(values.at(row), parts) == matching)
		}
		return rows[:n], true
	}
}

func holdsInOrder(value string, parts []string) bool {
	if len(parts) == 1 {
		return value == parts[0]
	}
	value, ok := strings.CutPrefix(value, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, value, ok = strings.Cut(value, parts[i])
	}
	return ok && strings.HasSuffix(value, parts[len(parts)-1])
}

func compareTexts(x, y *text, keep outcomes) kernel {
	if y == nil {
		return nil
	}
	return func(in *input, rows []int32) ([]int32, bool) {
		left, rows := x.compared(in, rows)
		right, rows := y.compared(in, rows)
		n := 0
		for _, row := range rows {
			rows[n] = row
			n += count(keep[1+strings.Compare(left.at(row), right.at(row))])
		}
		return rows[:n], true
	}
}
