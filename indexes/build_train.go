package indexes

import (
	"cmp"
	"context"
	"math"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

const (
	// minListRows keeps lists at a block or two of codes; smaller ones would be mostly padding.
	minListRows = 48
	// samplesPerList vectors train each centroid, within sampleBytes in all.
	samplesPerList = 40
	sampleBytes    = 512 << 20
)

// listsFor follows the RaBitQ authors' 4√N.
func (b *builder) listsFor(vectors int) int {
	if b.Lists > 0 {
		share := min(float64(len(b.rows))/float64(max(b.snapshot.Rows(), 1)), 1)
		return min(int(math.Ceil(share*float64(b.Lists))), vectors)
	}
	return max(min(int(4*math.Sqrt(float64(vectors))), vectors/minListRows), 1)
}

// sampled is a row that was drawn at random, with its vector if that is Regular.
type sampled struct {
	draw   int
	row    buildRow
	vector []float32
}

// train clusters a sample and sets the calibration's queries aside. It returns nil if no vector is Regular.
func (b *builder) train(ctx context.Context) (*knn.Clustering, error) {
	b.meter.enter(Clustering, 0)
	wanted := heldOutQueries + min(b.listsFor(len(b.rows))*samplesPerList, sampleBytes/(4*b.layout.Dimension))
	sample, drawn, err := b.sample(ctx, wanted)
	if err != nil {
		return nil, err
	}
	heldOut := min(heldOutQueries, len(sample)/4)
	vectors, addresses := make([][]float32, len(sample)), make([]uint64, heldOut)
	for i, s := range sample {
		if vectors[i] = s.vector; i < heldOut {
			vectors[i], addresses[i] = slices.Clone(s.vector), s.row.address
		}
	}
	if b.calibration = newCalibration(b.Metric, slices.Clone(vectors[:heldOut]), addresses); len(sample) == 0 {
		return nil, nil
	}
	regular := int(float64(len(b.rows)) * float64(len(sample)) / float64(drawn))
	return knn.Cluster(ctx, b.Metric, vectors[heldOut:], b.listsFor(regular), b.random.Uint64())
}

// sample draws rows until it has enough Regular vectors or none are left, and says how many it drew.
func (b *builder) sample(ctx context.Context, wanted int) (sample []sampled, drawn int, err error) {
	// swapped holds what a shuffle of all rows would have moved so far.
	swapped := map[int]int{}
	at := func(i int) int {
		if moved, ok := swapped[i]; ok {
			return moved
		}
		return i
	}
	for len(sample) < wanted && drawn < len(b.rows) {
		round := make([]sampled, min(max(wanted-len(sample), wanted/4), len(b.rows)-drawn))
		for i := range round {
			pick := drawn + b.random.IntN(len(b.rows)-drawn)
			round[i], swapped[pick] = sampled{draw: drawn, row: b.rows[at(pick)]}, at(drawn)
			delete(swapped, drawn)
			drawn++
		}
		slices.SortFunc(round, func(x, y sampled) int { return cmp.Compare(x.row.address, y.row.address) })
		if err := parallel.Chunks(ctx, len(round), b.vectorsPerRead(), func(_, lo, hi int) error { return b.readSample(ctx, round[lo:hi]) }); err != nil {
			return nil, 0, err
		}
		slices.SortFunc(round, func(x, y sampled) int { return cmp.Compare(x.draw, y.draw) })
		sample = append(sample, slices.DeleteFunc(round, func(s sampled) bool { return s.vector == nil })...)
	}
	return sample, drawn, nil
}

func (b *builder) readSample(ctx context.Context, sample []sampled) error {
	rows := make([]buildRow, len(sample))
	for i, s := range sample {
		rows[i] = s.row
	}
	batch, err := b.take(ctx, []*file.Field{b.Key}, rows)
	if err != nil {
		return err
	}
	vectors := columnar.VectorsOf(batch.Columns[0])
	mostlyNull := batch.Columns[0].NullN() > batch.Rows/2
	for i := range sample {
		if vector := vectors.At(i); vector != nil && b.Metric.Classify(vector) == knn.Regular {
			if sample[i].vector = vector; mostlyNull {
				sample[i].vector = slices.Clone(vector) // not to keep the empty slots alive
			}
		}
	}
	return nil
}
