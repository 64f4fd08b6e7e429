package indexes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// DefaultSegmentRows is as many rows as one machine indexes in minutes, with some hundred megabytes for their bookkeeping.
const DefaultSegmentRows = 10_000_000

// planFormat is that of a plan's files. A plan of another is refused.
const planFormat = 1

// Plan is the build of an index in segments, which any machines may make in any order.
//
// Its state is files in the table's _index_plans folder, each written once: ID.plan, then ID.N for each
// segment that is built, and last ID.committed. So any step may run again, or beside a twin.
type Plan struct {
	ID string

	record   planRecord
	table    table.Table
	snapshot *table.Snapshot
	spec     Spec
}

type planRecord struct {
	Format  int    `json:"format"`
	Version uint64 `json:"version"`
	Stamp   string `json:"stamp"`
	Name    string `json:"name"`
	// Key and Include hold field ids.
	Key      int32      `json:"key"`
	Include  []int32    `json:"include"`
	Metric   knn.Metric `json:"metric"`
	Lists    int        `json:"lists"`
	FlagFree bool       `json:"flag_free"`
	// Replaces is set if the index exists, and is built again.
	Replaces bool `json:"replaces"`
	// Segments holds the ids of each one's fragments.
	Segments [][]uint32 `json:"segments"`
}

// NewPlan divides a snapshot among so many segments, or fewer if it has fewer fragments, and stores the plan.
// If the snapshot has an index by that name, the plan replaces it.
func NewPlan(ctx context.Context, snapshot *table.Snapshot, spec Spec, segments int) (*Plan, error) {
	if _, err := snapshot.Edit(); err != nil {
		return nil, err
	} else if err := (&builder{Spec: spec, random: newRandom()}).plan(); err != nil {
		return nil, err
	}
	p := &Plan{ID: strings.ToLower(rand.Text()[:16]), table: snapshot.Table, snapshot: snapshot, spec: spec, record: planRecord{
		Format: planFormat, Version: snapshot.Version(), Stamp: snapshot.Stamp(), Name: spec.Name, Key: spec.Key.ID,
		Metric: spec.Metric, Lists: spec.Lists, FlagFree: spec.FlagFree, Replaces: len(segmentsOf(snapshot, spec.Name)) > 0,
	}}
	for _, field := range spec.Include {
		p.record.Include = append(p.record.Include, field.ID)
	}
	for _, fragments := range divideFragments(snapshot.Fragments, segments) {
		ids := []uint32{}
		for _, fragment := range fragments {
			ids = append(ids, fragment.ID)
		}
		p.record.Segments = append(p.record.Segments, ids)
	}
	return p, p.put(ctx, "plan", p.record)
}

var planID = regexp.MustCompile(`^[a-z2-7]{16}$`)

// OpenPlan reads a plan that NewPlan has stored.
func OpenPlan(ctx context.Context, t table.Table, id string) (*Plan, error) {
	p, found := &Plan{ID: id, table: t}, false
	if planID.MatchString(id) {
		var err error
		if found, err = p.get(ctx, "plan", &p.record); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, errNoPlan(id)
	} else if p.record.Format != planFormat {
		return nil, sqlerr.Unsupported("plan %q was made by another release of Lancegate", id)
	}
	return p, nil
}

func errNoPlan(id string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "the table has no index plan %q", id).WithHint("A plan ends with its table, or when VACUUM removes orphans.")
}

// resolve opens the version that is indexed. A plan that is committed needs it no more.
func (p *Plan) resolve(ctx context.Context) (err error) {
	p.snapshot, err = p.table.Version(ctx, p.record.Version)
	if sqlerr.Is(err, sqlerr.UndefinedObject) || err == nil && p.snapshot.Stamp() != p.record.Stamp {
		return sqlerr.New(sqlerr.SerializationFailure, "version %d, which plan %q indexes, is gone", p.record.Version, p.ID).WithHint("Plan the build again.")
	} else if err != nil {
		return err
	}
	var fields []*file.Field
	for _, id := range append([]int32{p.record.Key}, p.record.Include...) {
		at := slices.IndexFunc(p.snapshot.Fields, func(f *file.Field) bool { return f.ID == id })
		if at < 0 {
			return p.damaged("plan")
		}
		fields = append(fields, p.snapshot.Fields[at])
	}
	_, isVector := fields[0].Type.(*arrow.FixedSizeListType)
	inOrder := slices.EqualFunc(slices.Concat(p.record.Segments...), p.snapshot.Fragments, func(id uint32, f *table.Fragment) bool { return id == f.ID })
	if !isVector || !inOrder || len(p.record.Segments) == 0 || p.record.Lists < 0 || uint32(p.record.Metric) > uint32(knn.InnerProduct) {
		return p.damaged("plan")
	}
	p.spec = Spec{
		Name: p.record.Name, Key: fields[0], Include: fields[1:], Metric: p.record.Metric, Lists: p.record.Lists, FlagFree: p.record.FlagFree, planID: p.ID,
	}
	return nil
}

// Name returns the name of the index.
func (p *Plan) Name() string { return p.record.Name }

// Version returns the version of the table that is indexed.
func (p *Plan) Version() uint64 { return p.record.Version }

// Rows returns the rows of each segment of a plan from NewPlan.
func (p *Plan) Rows() (rows []int) {
	for i := range p.record.Segments {
		rows = append(rows, liveRowsOf(p.fragments(i+1)))
	}
	return rows
}

func (p *Plan) fragments(number int) (fragments []*table.Fragment) {
	for _, id := range p.record.Segments[number-1] {
		fragments = append(fragments, p.snapshot.Fragment(id))
	}
	return fragments
}

func (p *Plan) key(part any) string {
	return fmt.Sprintf("%s/_index_plans/%s.%v", p.table.Folder, p.ID, part)
}

func (p *Plan) put(ctx context.Context, part, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.table.Lake.PutIfAbsent(ctx, p.key(part), data)
}

func (p *Plan) get(ctx context.Context, part, into any) (found bool, _ error) {
	data, err := store.ReadAll(ctx, p.table.Lake, p.key(part))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err == nil && json.Unmarshal(data, into) != nil {
		err = p.damaged(part)
	}
	return err == nil, err
}

func (p *Plan) damaged(part any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "file %q of the plan is damaged", p.key(part)).WithHint("Plan the build again.")
}
