package indexes

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Spec describes an index to build.
type Spec struct {
	Name string
	// Key is a fixed-size list of floats.
	Key     *file.Field
	Include []*file.Field
	Metric  knn.Metric
	// Lists is about how many lists to make for all the table's rows, or 0 to choose.
	Lists int
	// FlagFree declares the index in a form that official Lance ignores, and that sets no feature flag.
	FlagFree bool

	// planID is the id of the Plan that the build is a part of, or "".
	planID string
}

// buildRow is a live row of the table. part is its list, or for a row in no list one of the two values after the last.
type buildRow struct {
	address, id uint64
	part        uint32
	// ordinal is its place in the table's order.
	ordinal uint32
}

// builder makes a segment in three passes: it trains on a sample, assigns every row to a list, and
// then reads the rows again and writes them in the order of the lists.
type builder struct {
	Spec
	snapshot    *table.Snapshot
	fragments   []*table.Fragment
	layout      segment.Layout
	facts       segment.Facts
	rows        []buildRow
	random      *rand.Rand
	calibration *calibration
	model       *knn.Model
	spreads     []float32
	site        Site
	meter       meter
}

// Build writes a segment over all rows of a snapshot, and returns its entry for the caller to commit.
// The same rows always give the same segment.
func Build(ctx context.Context, snapshot *table.Snapshot, spec Spec) (*table.Index, error) {
	return buildOver(ctx, snapshot, snapshot.Fragments, spec)
}

func buildOver(ctx context.Context, snapshot *table.Snapshot, fragments []*table.Fragment, spec Spec) (*table.Index, error) {
	b := &builder{Spec: spec, snapshot: snapshot, fragments: fragments, random: newRandom()}
	b.site = siteOf(ctx)
	b.meter.watch, b.meter.now.Index = b.site.Watch, spec.Name
	b.meter.enter(Initializing, 0)
	defer b.meter.enter(Ended, 0)
	if err := b.plan(); err != nil {
		return nil, err
	}
	entry := snapshot.Table.NewIndex(spec.Name)
	if err := b.listRows(ctx, entry); err != nil {
		return nil, err
	}
	clustering, err := b.train(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.assign(ctx, clustering); err != nil {
		return nil, err
	}
	if b.model, err = knn.NewModel(b.Metric, b.layout.Dimension, b.layout.Centroids, nil, b.layout.Signs); err != nil {
		return nil, err
	}
	b.spreads = make([]float32, b.model.Lists())
	writer, err := segment.Create(ctx, snapshot.Table.Lake, entry.Folder, b.layout, b.model.CodeBytes())
	if err != nil {
		return nil, err
	}
	if err := b.write(ctx, writer, entry); err != nil {
		writer.Abort(ctx)
		return nil, err
	}
	return entry, nil
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// plan checks the columns. The key is carried too, last, so that exact distances need no data file.
func (b *builder) plan() error {
	vector := b.Key.Type.(*arrow.FixedSizeListType)
	b.layout = segment.Layout{
		Metric: b.Metric, Dimension: int(vector.Len()), HalfCentroids: vector.Elem().ID() == arrow.FLOAT16,
		Signs: knn.RandomSigns(int(vector.Len()), b.random),
	}
	for _, field := range b.Include {
		if field != b.Key && !slices.Contains(b.layout.Carried, field) {
			b.layout.Carried = append(b.layout.Carried, field)
		}
	}
	b.layout.Carried = append(b.layout.Carried, b.Key)
	for _, field := range b.layout.Carried {
		if slices.Contains(segment.ReservedColumns, field.Name) {
			return sqlerr.Unsupported("an index cannot carry a column named %q, which Lance reserves", field.Name)
		} else if err := file.V22.CheckWritable(field); err != nil {
			return sqlerr.Unsupported("an index cannot carry column %q", field.Name).WithDetail("%v.", err).
				WithHint("Leave it out of INCLUDE; searches then fetch it from the table.")
		}
	}
	return nil
}

func (b *builder) listRows(ctx context.Context, entry *table.Index) error {
	b.facts.TableVersion, b.facts.AskedLists, b.facts.Plan = b.snapshot.Version(), b.Lists, b.planID
	for _, fragment := range b.fragments {
		if err := ctx.Err(); err != nil {
			return err
		}
		// A manifest alone could claim any number of rows; a file must agree before memory is spent on them.
		if _, err := fragment.Read(ctx, []*file.Field{b.Key}, nil); err != nil {
			return err
		} else if len(b.rows)+fragment.LiveRows() > math.MaxInt32 {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "one build can index at most %d rows", math.MaxInt32)
		}
		runs, err := liveRuns(ctx, fragment, nil)
		if err != nil {
			return err
		}
		for _, run := range runs {
			for i := range run.rows {
				b.rows = append(b.rows, buildRow{address: run.address + i, id: run.id + i, ordinal: uint32(len(b.rows))})
			}
		}
		entry.Fragments.Add(fragment.ID)
		b.facts.Fragments = append(b.facts.Fragments, segment.Fragment{
			ID: fragment.ID, Fingerprint: fragment.Fingerprint(b.layout.Carried), Deletions: fragment.DeletionMark(),
		})
	}
	return nil
}

// readBytes is about how much one job reads.
const readBytes = 4 << 20

func (b *builder) vectorsPerRead() int { return max(readBytes/(4*b.layout.Dimension), 1) }

func (b *builder) take(ctx context.Context, fields []*file.Field, rows []buildRow) (columnar.Batch, error) {
	addresses := make([]uint64, len(rows))
	for i, row := range rows {
		addresses[i] = row.address
	}
	return b.snapshot.Take(ctx, fields, addresses)
}

// assign puts every row into a part, drops the lists that stay empty, and sorts the rows by part.
func (b *builder) assign(ctx context.Context, clustering *knn.Clustering) error {
	centroids := [][]float32{make([]float32, b.layout.Dimension)}
	if clustering != nil {
		centroids = clustering.Centroids
	}
	irregular, distant := uint32(len(centroids)), uint32(len(centroids)+1)
	b.meter.enter(Assigning, len(b.rows))
	err := parallel.Chunks(ctx, len(b.rows), b.vectorsPerRead(), func(_, lo, hi int) error {
		batch, err := b.take(ctx, []*file.Field{b.Key}, b.rows[lo:hi])
		if err != nil {
			return err
		}
		var (
			regular [][]float32
			owners  []*buildRow
		)
		vectors := columnar.VectorsOf(batch.Columns[0])
		for i := range batch.Rows {
			row, vector, class := &b.rows[lo+i], vectors.At(i), knn.Distant
			if vector != nil {
				class = b.Metric.Classify(vector)
			}
			if row.part = distant; class == knn.Irregular {
				row.part = irregular
			} else if class == knn.Regular {
				regular, owners = append(regular, vector), append(owners, row)
			}
		}
		if regular != nil {
			for i, list := range clustering.Assign(regular) {
				owners[i].part = list
			}
		}
		b.meter.advance(hi - lo)
		return nil
	})
	if err == nil {
		b.arrange(centroids)
	}
	return err
}

func (b *builder) arrange(centroids [][]float32) {
	counts := make([]int, len(centroids)+2)
	for _, row := range b.rows {
		counts[row.part]++
	}
	b.facts.Irregular = counts[len(centroids)]
	renumbered, next := make([]uint32, len(counts)), make([]int, len(counts))
	for part, start, kept := 0, 0, uint32(0); part < len(counts); part++ {
		renumbered[part], next[part], start = kept, start, start+counts[part]
		if part >= len(centroids) {
			kept++
		} else if counts[part] > 0 || kept == 0 && part == len(centroids)-1 {
			b.layout.ListRows, b.layout.Centroids = append(b.layout.ListRows, uint32(counts[part])), append(b.layout.Centroids, centroids[part]...)
			kept++
		}
	}
	sorted := make([]buildRow, len(b.rows))
	for _, row := range b.rows {
		sorted[next[row.part]] = buildRow{address: row.address, id: row.id, part: renumbered[row.part], ordinal: row.ordinal}
		next[row.part]++
	}
	if b.rows = sorted; b.layout.HalfCentroids {
		for i, x := range b.layout.Centroids {
			b.layout.Centroids[i] = columnar.RoundToHalf(x)
		}
	}
}

func (b *builder) write(ctx context.Context, writer *segment.Writer, entry *table.Index) (err error) {
	if err := b.writeRows(ctx, writer); err != nil {
		return err
	}
	b.meter.enter(Calibrating, 0)
	if b.model, err = knn.NewModel(b.Metric, b.layout.Dimension, b.layout.Centroids, b.spreads, b.layout.Signs); err != nil {
		return err
	}
	if b.facts.Curves, err = b.calibration.curves(ctx, b.model); err != nil {
		return err
	}
	if entry.Files, err = writer.Finish(ctx, b.facts, b.spreads); err != nil {
		return err
	}
	var carried []int32
	for _, field := range b.layout.Carried {
		carried = append(carried, field.ID)
	}
	return b.declare(entry, carried)
}

// declare fills in what kind of segment an entry is, from the ids of the fields that it carries.
func (s *Spec) declare(entry *table.Index, carried []int32) (err error) {
	// Official releases want the carried ids as the tail of the fields, so the key is listed twice.
	entry.Fields, entry.Covering, entry.Version, entry.TypeURL = append([]int32{s.Key.ID}, carried...), carried, rabitQVersion, lanceTypeURL
	if s.Key.Type.(*arrow.FixedSizeListType).Len()%8 != 0 || s.Key.IsBrainFloat() {
		entry.TypeURL = ownTypeURL
	}
	if s.FlagFree {
		freeOfFlags(entry)
	}
	entry.Details, err = proto.Marshal(&indexpb.VectorDetails{Metric: int32(s.Metric), Rabitq: &indexpb.VectorDetails_RabitQ{Bits: 1}})
	return err
}
