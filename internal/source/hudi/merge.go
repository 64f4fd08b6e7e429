package hudi

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/logfile"
)

// merged is what a slice's logs do to it. As in Hudi, the logs are merged among themselves first, and then with the base file.
type merged struct {
	source *Source
	// parts holds the data blocks, and then any chunks of the base file that partial records take columns from.
	parts []part
	// records holds the rows that the logs add, and liveBase for each chunk those that stay, or nil for all.
	records  []*record
	liveBase map[int][]int32
}

type part struct {
	*stored
	isLog, isPartial bool
}

// record is the winning version of a key.
type record struct {
	order []logfile.Typed
	// rows says where its columns are, the first that has one counting. All but the last are partial. A deletion has none.
	rows []columnar.Pick
	// isBeaten and isMet say what its meeting with the base file has done.
	isBeaten, isMet bool
}

func (m *merged) isPartial(r *record) bool {
	return r.rows != nil && m.parts[r.rows[len(r.rows)-1].Source].isPartial
}

// merge reads the base file only if its rows are wanted, or may matter to those of the logs.
func (x *scan) merge(ctx context.Context, i int, isBaseWanted bool) (*merged, error) {
	rule, err := x.config.ordering()
	if err != nil {
		return nil, err
	}
	blocks, err := x.readBlocks(ctx, x.slices[i])
	if err != nil {
		return nil, x.explainCleaned(ctx, err)
	}
	m, byKey := &merged{source: x.Source, liveBase: map[int][]int32{}}, map[string]*record{}
	for _, block := range blocks {
		if err := m.apply(ctx, x.slices[i].Partition, block, rule, byKey); err != nil {
			return nil, fmt.Errorf("file %q: %w", block.file.Key, err)
		}
	}
	if x.bases[i] != nil && len(byKey) > 0 && (isBaseWanted || len(rule.fields) > 0 && !rule.rowsAlwaysWin || slices.ContainsFunc(m.records, m.isPartial)) {
		for chunk := range x.bases[i].chunks {
			if m.liveBase[chunk], err = m.meet(ctx, x.chunkOf(i, chunk, false), rule, byKey); err != nil {
				return nil, err
			}
		}
	}
	m.records = slices.DeleteFunc(m.records, func(r *record) bool { return r.rows == nil || r.isBeaten && !r.isMet })
	return m, nil
}

func (m *merged) apply(ctx context.Context, partition string, block logBlock, rule ordering, byKey map[string]*record) error {
	if block.Kind == logfile.Delete {
		deletions, err := block.Deletions()
		for _, deletion := range deletions {
			if len(rule.fields) == 0 {
				deletion.Order = nil
			}
			m.offer(byKey, deletion.Key, record{order: deletion.Order})
		}
		return err
	}
	from, err := m.source.decodeBlock(ctx, partition, block)
	if err != nil {
		return err
	}
	m.parts = append(m.parts, part{stored: from, isLog: true, isPartial: block.IsPartial})
	keyOf, fields, err := m.readers(ctx, from, rule)
	if err != nil {
		return err
	}
	isTombstone, err := tombstones(ctx, from)
	for row := 0; row < from.rows && err == nil; row++ {
		var (
			key  string
			next record
		)
		if key, err = keyOf(row); err == nil {
			next.order, err = orderOf(fields, row)
		}
		if !isTombstone(row) {
			next.rows = []columnar.Pick{{Source: int32(len(m.parts) - 1), Row: int32(row)}}
		}
		m.offer(byKey, key, next)
	}
	return err
}

func (m *merged) readers(ctx context.Context, from *stored, rule ordering) (keyOf func(row int) (string, error), order []fieldReader, err error) {
	if keyOf, err = m.source.keyReader(ctx, from); err == nil {
		order, err = m.source.fieldReaders(ctx, from, rule.fields)
	}
	return keyOf, order, err
}

func (m *merged) offer(byKey map[string]*record, key string, next record) {
	known := byKey[key]
	if known == nil {
		byKey[key], m.records = &next, append(m.records, &next)
		return
	} else if known.rows == nil && known.order == nil && next.rows == nil {
		return // nothing weakens a deletion that beats any row
	}
	winner, loser := next, *known
	if isGreater(known.order, next.order) {
		winner, loser = loser, winner
	}
	if m.isPartial(&winner) {
		winner.rows = slices.Concat(winner.rows, loser.rows)
	}
	*known = winner
}

// meet returns the rows of a chunk of the base file that no record of the logs replaces, or nil for all.
func (m *merged) meet(ctx context.Context, from *stored, rule ordering, byKey map[string]*record) ([]int32, error) {
	keyOf, fields, err := m.readers(ctx, from, rule)
	if err != nil {
		return nil, err
	}
	live, source := make([]int32, 0, from.rows), int32(len(m.parts))
	for row := range from.rows {
		key, err := keyOf(row)
		if err != nil {
			return nil, err
		}
		r := byKey[key]
		if r == nil {
			live = append(live, int32(row))
			continue
		}
		order, err := orderOf(fields, row)
		if err != nil {
			return nil, err
		} else if alwaysWins := r.rows == nil && rule.deletesAlwaysWin || rule.rowsAlwaysWin; !alwaysWins && isGreater(order, r.order) {
			live, r.isBeaten = append(live, int32(row)), true
		} else if r.isMet = true; m.isPartial(r) {
			m.parts, r.rows = append(m.parts[:source], part{stored: from}), append(r.rows, columnar.Pick{Source: source, Row: int32(row)})
		}
	}
	if len(live) == from.rows {
		return nil, nil
	}
	return live, nil
}

// column returns one column of the rows that the logs add.
func (m *merged) column(ctx context.Context, column int) (_ arrow.Array, err error) {
	t := m.source.fields[column].Type
	// The last source is the NULL of a column that no part of a record has.
	sources, lacks := slices.Repeat([]arrow.Array{columnar.Nulls(t, 1)}, len(m.parts)+1), make([]bool, len(m.parts))
	for i, p := range m.parts {
		at, _ := m.source.position(p.fields, column, p.instant)
		if lacks[i] = p.isPartial && at < 0; lacks[i] {
			continue
		} else if sources[i], err = m.source.column(ctx, p.stored, column); err == nil && column == commitTimeColumn && p.isLog {
			sources[i], err = m.stamped(sources[i], p.instant)
		}
		if err != nil {
			return nil, err
		}
	}
	picks := make([]columnar.Pick, len(m.records))
	for i, r := range m.records {
		picks[i] = columnar.Pick{Source: int32(len(m.parts))}
		if at := slices.IndexFunc(r.rows, func(pick columnar.Pick) bool { return !lacks[pick.Source] }); at >= 0 {
			picks[i] = r.rows[at]
		}
	}
	return columnar.Gather(t, sources, picks)
}

// stamped gives the records of a block its instant, where their writer has left the commit time out.
func (m *merged) stamped(times arrow.Array, instant string) (arrow.Array, error) {
	if offsets, _ := columnar.VariableBytes(times); !m.source.config.mode.fills(commitTimeColumn) ||
		times.NullN() == 0 && int(offsets[times.Len()]-offsets[0]) == times.Len()*len(instant) {
		return times, nil
	}
	return repeat(pgtypes.Value{Text: instant}, times.DataType(), pgtypes.Text, times.Len())
}
