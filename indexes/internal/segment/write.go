package segment

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Layout is what must be known before a segment's rows are written.
type Layout struct {
	Metric    knn.Metric
	Dimension int
	Centroids []float32
	// HalfCentroids stores them as float16, which official readers expect for a float16 column.
	HalfCentroids bool
	Signs         []byte
	ListRows      []uint32
	// Carried holds fields of the table.
	Carried []*file.Field
}

// Writer writes a segment. It ends in Finish or Abort.
type Writer struct {
	lake      store.Store
	folder    string
	layout    Layout
	codeBytes int
	auxiliary *file.Writer
}

// Create starts a segment in a folder of its own.
func Create(ctx context.Context, lake store.Store, folder string, layout Layout, codeBytes int) (*Writer, error) {
	var columns []arrow.Field
	for i, t := range quantiserTypes(codeBytes) {
		columns = append(columns, arrow.Field{Name: quantiserColumns[i], Type: t, Nullable: true})
	}
	fields, err := file.Fields(columns)
	if err != nil {
		return nil, err
	}
	auxiliary, err := file.Create(ctx, lake, folder+"/"+AuxiliaryFile, file.Renumber(slices.Concat(fields, layout.Carried)), file.V22)
	if err != nil {
		return nil, err
	}
	auxiliary.DisableCompression()
	return &Writer{lake: lake, folder: folder, layout: layout, codeBytes: codeBytes, auxiliary: auxiliary}, nil
}

// Write adds rows: whole lists in order, and after them the rest. Rows beyond the codes get zeros.
func (w *Writer) Write(ids []uint64, codes []knn.Codes, carried columnar.Batch) error {
	n := len(ids)
	packed, factors := make([]byte, 0, n*w.codeBytes), [3][]float32{make([]float32, 0, n), make([]float32, 0, n), make([]float32, 0, n)}
	for _, list := range codes {
		packed = append(packed, list.Packed...)
		for i, values := range [3][]float32{list.Add, list.Scale, list.Error} {
			factors[i] = append(factors[i], values...)
		}
	}
	types, valid := quantiserTypes(w.codeBytes), columnar.Validity{Len: n}
	codeBytes := columnar.Make(arrow.PrimitiveTypes.Uint8, columnar.Validity{Len: cap(packed)}, [][]byte{packed[:cap(packed)]})
	columns := []arrow.Array{columnar.Make(types[0], valid, [][]byte{columnar.Bytes(ids)}), columnar.Make(types[1], valid, nil, codeBytes)}
	for _, values := range factors {
		columns = append(columns, columnar.Make(types[2], valid, [][]byte{columnar.Bytes(values[:n])}))
	}
	return w.auxiliary.Write(columnar.Batch{Columns: append(columns, carried.Columns...), Rows: n})
}

// Finish makes both files durable and returns them. It takes the spread of each list.
func (w *Writer) Finish(ctx context.Context, facts Facts, spreads []float32) ([]table.IndexFile, error) {
	facts.Format, facts.Rows = formatVersion, w.auxiliary.Rows()
	lists := &indexpb.InvertedFile{Lengths: w.layout.ListRows}
	offset := uint64(0)
	for _, rows := range w.layout.ListRows {
		lists.Offsets, offset = append(lists.Offsets, offset), offset+uint64(rows)
	}
	quantiser := storage{Rotation: "fast", CodeBits: 8 * w.codeBytes, Bits: 1, Packed: true, Estimator: "raw_query"}
	for _, b := range w.layout.Signs {
		quantiser.Signs = append(quantiser.Signs, uint16(b))
	}
	var ids []string
	for _, field := range w.layout.Carried {
		ids = append(ids, strconv.Itoa(int(field.ID)))
	}
	auxiliarySize, err := finishWith(w.auxiliary, lists, map[string]string{
		distanceKey: metricNames[w.layout.Metric], storageKey: toJSON([]string{toJSON(quantiser)}),
		coveringKey: strings.Join(ids, ","), ownKey: toJSON(facts),
	})
	if err != nil {
		return nil, err
	}
	indexSize, err := w.writeCentroids(ctx, spreads)
	return []table.IndexFile{{Name: AuxiliaryFile, Size: auxiliarySize}, {Name: IndexFile, Size: indexSize}}, err
}

func (w *Writer) writeCentroids(ctx context.Context, spreads []float32) (int64, error) {
	fields, err := file.Fields([]arrow.Field{{Name: "__flat_marker", Type: arrow.PrimitiveTypes.Uint64}})
	if err != nil {
		return 0, err
	}
	writer, err := file.Create(ctx, w.lake, w.folder+"/"+IndexFile, fields, file.V22)
	if err != nil {
		return 0, err
	}
	defer writer.Abort()
	spreadsBuffer, err := writer.AddBuffer(columnar.Bytes(spreads))
	if err != nil {
		return 0, err
	}
	n := len(w.layout.ListRows)
	tensor := &indexpb.Tensor{Element: tensorFloat32, Shape: []uint32{uint32(n), uint32(w.layout.Dimension)}, Data: columnar.Bytes(w.layout.Centroids)}
	if w.layout.HalfCentroids {
		halves := make([]uint16, len(w.layout.Centroids))
		for i, x := range w.layout.Centroids {
			halves[i] = columnar.FloatToHalf(x)
		}
		tensor.Element, tensor.Data = tensorFloat16, columnar.Bytes(halves)
	}
	return finishWith(writer, &indexpb.InvertedFile{Offsets: make([]uint64, n), Lengths: make([]uint32, n), Centroids: tensor}, map[string]string{
		indexKey:   toJSON(map[string]string{"type": "IVF_RQ", distanceKey: metricNames[w.layout.Metric]}),
		flatKey:    toJSON(make([]string, n)),
		spreadsKey: strconv.Itoa(spreadsBuffer),
	})
}

func finishWith(writer *file.Writer, lists *indexpb.InvertedFile, metadata map[string]string) (int64, error) {
	message, err := proto.Marshal(lists)
	if err != nil {
		return 0, err
	}
	buffer, err := writer.AddBuffer(message)
	if err != nil {
		return 0, err
	}
	metadata[ivfKey] = strconv.Itoa(buffer)
	return writer.Finish(metadata)
}

// Abort removes the segment's folder.
func (w *Writer) Abort(ctx context.Context) {
	w.auxiliary.Abort()
	_ = w.lake.RemoveTree(context.WithoutCancel(ctx), w.folder) // whatever stays is garbage that no version lists
}
