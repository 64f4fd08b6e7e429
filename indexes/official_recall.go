package indexes

import (
	"cmp"
	"context"
	"slices"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

// surveyBytes bounds the vectors that the calibration of an adopted segment reads. Neighbours in a
// sample lie farther apart than in the whole, so a larger segment is probed more than it needs.
const surveyBytes = 256 << 20

// calibrateAdopted measures the curves that official segments lack, as a build does for ours.
func (x *Index) calibrateAdopted(ctx context.Context) error {
	for _, c := range x.segments {
		if err := c.Calibrate(func(addresses []uint64) ([]segment.Curve, error) { return x.measure(ctx, c.Segment, addresses) }); err != nil {
			return officialFailure(x.Name, err)
		}
	}
	return nil
}

func (x *Index) measure(ctx context.Context, s *segment.Segment, addresses []uint64) ([]segment.Curve, error) {
	model, err := s.Model(ctx, x.dimension)
	if err != nil {
		return nil, err
	}
	// spread returns at most n rows from all over the lists, in the order of the table.
	spread := func(n int) []buildRow {
		rows := make([]buildRow, min(n, len(addresses)))
		for i := range rows {
			at := i * len(addresses) / len(rows)
			rows[i] = buildRow{address: addresses[at], part: uint32(s.PartOf(at))}
		}
		slices.SortFunc(rows, func(a, b buildRow) int { return cmp.Compare(a.address, b.address) })
		return rows
	}
	queries, asked, err := x.regularVectors(ctx, s.Metric, spread(heldOutQueries))
	if err != nil {
		return nil, err
	}
	survey, sample := newCalibration(s.Metric, queries, addressesOf(asked)), spread(surveyBytes/(4*x.dimension))
	if err := parallel.Chunks(ctx, len(sample), max(readBytes/(4*x.dimension), 1), func(_, lo, hi int) error {
		vectors, rows, err := x.regularVectors(ctx, s.Metric, sample[lo:hi])
		survey.add(vectors, rows)
		return err
	}); err != nil {
		return nil, err
	}
	return survey.curves(ctx, model)
}

func addressesOf(rows []buildRow) (addresses []uint64) {
	for _, row := range rows {
		addresses = append(addresses, row.address)
	}
	return addresses
}

// regularVectors reads the keys of some rows, and returns those that can be clustered.
func (x *Index) regularVectors(ctx context.Context, metric knn.Metric, rows []buildRow) (vectors [][]float32, kept []buildRow, _ error) {
	if len(rows) == 0 {
		return nil, nil, nil
	}
	batch, err := x.snapshot.Take(ctx, []*file.Field{x.key}, addressesOf(rows))
	if err != nil {
		return nil, nil, err
	}
	all := columnar.VectorsOf(batch.Columns[0])
	for i, row := range rows {
		if vector := all.At(i); vector != nil && metric.Classify(vector) == knn.Regular {
			vectors, kept = append(vectors, vector), append(kept, row)
		}
	}
	return vectors, kept, nil
}
