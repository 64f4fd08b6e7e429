package load

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/load/arrayfile"
	"lancegate/internal/load/infer"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/write"
)

// idField numbers the rows of a matrix, as its first column.
var idField = arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}

// openArrays reads the columns at some positions, in order, or all for nil.
func (j *job) openArrays(ctx context.Context, in *input, positions []int) (arrayfile.File, error) {
	isChosen := func(position int) bool { return positions == nil || slices.Contains(positions, position) }
	if in.format == formatParquet {
		var onNanos error
		if !j.Round {
			onNanos = errNanos(pgtypes.Timestamptz)
		}
		return arrayfile.OpenParquet(ctx, in.whole(), isChosen, onNanos)
	}
	stream, err := in.stream()
	if err != nil {
		return nil, err
	}
	file, err := map[string]func(io.Reader) (arrayfile.File, error){formatNpy: arrayfile.OpenNpy, formatFvecs: arrayfile.OpenFvecs}[in.format](stream)
	if err != nil || !isChosen(0) {
		return file, err
	}
	return numbered{File: file, next: &j.nextID}, nil
}

// numbered adds the idField.
type numbered struct {
	arrayfile.File
	next *int64
}

func (n numbered) Fields() []arrow.Field { return append([]arrow.Field{idField}, n.File.Fields()...) }

func (n numbered) Next(ctx context.Context) (columnar.Batch, error) {
	batch, err := n.File.Next(ctx)
	if err != nil {
		return batch, err
	}
	ids := make([]int64, batch.Rows)
	for i := range ids {
		ids[i] = *n.next + int64(i)
	}
	*n.next += int64(batch.Rows)
	batch.Columns = slices.Insert(batch.Columns, 0, columnar.Make(idField.Type, columnar.Validity{Len: batch.Rows}, [][]byte{columnar.Bytes(ids)}))
	return batch, nil
}

// eachBatch reads a batch while the one before it is visited.
func (j *job) eachBatch(ctx context.Context, file arrayfile.File, stage string, visit func(columnar.Batch) error) error {
	reading, stop := context.WithCancel(ctx)
	batches := make(chan columnar.Batch, 1)
	var readErr error
	go func() {
		defer close(batches)
		readErr = sqlerr.Guard(func() error {
			for reading.Err() == nil {
				batch, err := file.Next(reading)
				if err != nil {
					return err
				}
				batches <- batch
			}
			return reading.Err()
		})
	}()
	defer func() {
		for stop(); ; {
			if _, isOpen := <-batches; !isOpen {
				return
			}
		}
	}()
	for batch := range batches {
		if err := visit(batch); err != nil {
			return err
		} else if err := j.advance(ctx, stage); err != nil {
			return err
		}
	}
	if readErr == io.EOF { //nolint:errorlint // a wrapped one is a failure
		return nil
	}
	return readErr
}

// matchMatrix lets a matrix go to a table's only vector column, and numbers its rows only if there is an integer id.
func (j *job) matchMatrix(in *input, name string) error {
	if id := j.find(idField.Name); id == nil || !slices.Contains([]pgtypes.Type{pgtypes.Int2, pgtypes.Int4, pgtypes.Int8}, id.Type) {
		in.columns = append(in.columns, nil)
	} else if err := j.match(in, idField.Name); err != nil {
		return err
	}
	vectors := slices.DeleteFunc(slices.Clone(j.columns), func(c *column) bool { return !c.Type.IsVector() })
	if j.find(name) == nil && len(vectors) == 1 {
		name = vectors[0].Name
	}
	return j.match(in, name)
}

func (j *job) surveyArrays(ctx context.Context, in *input) error {
	file, err := j.openArrays(ctx, in, nil)
	if err != nil {
		return err
	}
	fields := file.Fields()
	if in.isMatrix() && j.existing != nil {
		err = j.matchMatrix(in, fields[1].Name)
	}
	for len(in.columns) < len(fields) && err == nil {
		err = j.match(in, fields[len(in.columns)].Name)
	}
	if err != nil {
		return err
	} else if in.isMatrix() && in.columns[1] == nil {
		return badOption("--ignore would leave out the only column")
	}
	var listed []int
	for i, c := range in.columns {
		if c == nil {
			continue
		}
		t := pgtypes.FromArrow(fields[i])
		isFloats := t.IsArray() && (t.Elem() == pgtypes.Float4 || t.Elem() == pgtypes.Float8)
		if !c.hasType() {
			if c.Type = t; isFloats {
				c.lists = &infer.Lists{}
			}
		}
		if c.lists != nil && isFloats {
			listed = append(listed, i)
		}
	}
	if listed == nil {
		return nil
	} else if file, err = j.openArrays(ctx, in, listed); err != nil {
		return err
	}
	return j.eachBatch(ctx, file, "Checking", func(batch columnar.Batch) error {
		for i, position := range listed {
			surveyLists(in.columns[position].lists, batch.Columns[i].(array.ListLike))
		}
		return nil
	})
}

func surveyLists(lists *infer.Lists, column array.ListLike) {
	items := column.ListValues()
	doubles, _ := items.(*array.Float64)
	singles, _ := items.(*array.Float32)
	for row := 0; row < column.Len() && !lists.Irregular; row++ {
		if column.IsNull(row) {
			continue
		}
		lo, hi := column.ValueOffsets(row)
		lists.AddLength(int(hi - lo))
		if singles != nil && items.NullN() == 0 && columnar.AllFinite(singles.Float32Values()[lo:hi]) {
			continue
		}
		for i := int(lo); i < int(hi); i++ {
			var x float64
			if doubles != nil {
				x = doubles.Value(i)
			} else if singles != nil {
				x = float64(singles.Value(i))
			}
			lists.Rounded = lists.Rounded || float64(float32(x)) != x
			lists.Irregular = lists.Irregular || items.IsNull(i) || !(math.Abs(x) <= math.MaxFloat32)
		}
	}
}

// settleLists makes vectors of the lists that allow it.
func (j *job) settleLists() {
	for _, c := range j.columns {
		if c.lists == nil {
			continue
		}
		if vector, ok := c.lists.Vector(); ok {
			if c.Type = vector; c.lists.Rounded {
				j.notify(infer.RoundedVector(c.Name))
			}
		}
		c.lists = nil
	}
}

func (j *job) writeArrays(ctx context.Context, in *input, sources []int, inserter *write.Inserter) error {
	stored, err := inserter.StoredTypes()
	if err != nil {
		return err
	}
	file, err := j.openArrays(ctx, in, append([]int{}, sources...))
	if err != nil {
		return err
	}
	fields, done := file.Fields(), 0
	return j.eachBatch(ctx, file, "Loading", func(batch columnar.Batch) error {
		for i, source := range sources {
			to := in.columns[source]
			converted, row, err := conversion{from: pgtypes.FromArrow(fields[i]), to: to.Type, stored: stored[i], options: j.values}.apply(batch.Columns[i])
			if err != nil {
				return fmt.Errorf("row %d, column %q: %w", done+row+1, to.Name, err)
			}
			batch.Columns[i] = converted
		}
		done, j.result.Rows = done+batch.Rows, j.result.Rows+int64(batch.Rows)
		return inserter.AddBatch(ctx, batch)
	})
}
