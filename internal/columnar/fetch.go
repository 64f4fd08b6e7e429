package columnar

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Fetch returns the rows at some addresses, in the order given. The upper half of an address is the
// number of a batch, and the lower a row of it. It reads each batch once, in ascending order, and keeps none.
func Fetch(types []arrow.DataType, addresses []uint64, read func(batch int) (Batch, error)) (fetched Batch, err error) {
	wanted, picks := map[int][]int{}, make([]Pick, len(addresses))
	for i, address := range addresses {
		wanted[int(address>>32)] = append(wanted[int(address>>32)], i)
	}
	parts := make([][]arrow.Array, len(types))
	for source, position := range slices.Sorted(maps.Keys(wanted)) {
		var rows []Pick
		for _, i := range wanted[position] {
			picks[i], rows = Pick{Source: int32(source), Row: int32(len(rows))}, append(rows, Pick{Row: int32(uint32(addresses[i]))})
		}
		batch, err := read(position)
		if err != nil {
			return fetched, err
		}
		for i, column := range batch.Columns {
			if column, err = Gather(column.DataType(), []arrow.Array{column}, rows); err != nil {
				return fetched, err
			}
			parts[i] = append(parts[i], column)
		}
	}
	fetched = Batch{Rows: len(addresses), Columns: make([]arrow.Array, len(types))}
	for i := 0; i < len(types) && err == nil; i++ {
		fetched.Columns[i], err = Gather(types[i], parts[i], picks)
	}
	return fetched, err
}
