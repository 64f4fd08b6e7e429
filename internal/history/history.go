// Package history answers as_of() and changes() for any format that keeps its earlier states.
package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Versioned is the newest state of a table that has others. These come with its columns, or with those that they had.
type Versioned interface {
	pushdown.Source
	// AsOf takes an open point for the receiver.
	AsOf(ctx context.Context, point tabledef.Point) (pushdown.Source, error)
	// Changes returns the rows that were written in a period, as they stood at its end. An open end is the receiver.
	Changes(ctx context.Context, period tabledef.Period) (pushdown.Source, error)
}

// Stamper is a source that can also have the hidden columns of plan.WithStamps.
type Stamper interface {
	Stamped() (pushdown.Source, error)
}

var datePrefix = regexp.MustCompile(`^\s*\d{4}-\d\d?-\d\d?`)

// PointOf reads a cursor, a tag or a timestamp.
func PointOf(text string, env *pgtypes.Env) tabledef.Point {
	point := tabledef.Point{Cursor: text}
	if datePrefix.MatchString(text) {
		if v, err := pgtypes.Timestamptz.Info().Parse(text, env); err == nil {
			point.Time, point.IsTime = time.UnixMicro(v.Int).In(env.ZoneOfTimelines()), true
		}
	}
	return point
}

// pointAt evaluates an argument, which may be nil.
func pointAt(argument *expr.Node, env *expr.Env) (tabledef.Point, error) {
	if argument == nil {
		return tabledef.Point{}, nil
	}
	v, err := (&expr.Frame{Env: env}).Eval(argument)
	switch {
	case err != nil || v.Null:
		return tabledef.Point{}, err
	case argument.Type.Is(pgtypes.Timestamptz):
		return tabledef.Point{Time: time.UnixMicro(v.Int).In(env.ZoneOfTimelines()), IsTime: true}, nil
	case argument.Type.Is(pgtypes.Int8):
		return tabledef.Point{Cursor: strconv.FormatInt(v.Int, 10)}, nil
	case v.Text == "":
		return tabledef.Point{}, sqlerr.New(sqlerr.InvalidParameterValue, "a cursor cannot be empty").WithHint("NULL leaves an end open.")
	}
	return PointOf(v.Text, &env.Env), nil
}

// Source is one use of as_of() or changes() in one statement. Its arguments may be subqueries, so it finds its
// states only when it is first asked for rows.
type Source struct {
	Table    Versioned
	Relation *plan.Relation

	lock  sync.Mutex
	parts []part
}

// Definition implements pushdown.Source.
func (s *Source) Definition() *tabledef.Table { return s.Relation.Definition }

// Observe implements pushdown.Source.
func (s *Source) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return s.Table.Observe(ctx, stats)
}

func (s *Source) resolve(ctx context.Context, env *expr.Env) (parts []part, err error) {
	call := s.Relation.History
	var period tabledef.Period
	if period.After, err = pointAt(call.After, env); err != nil {
		return nil, err
	} else if period.Through, err = pointAt(call.Through, env); err != nil {
		return nil, err
	}
	for _, period.OfDeleted = range []bool{false, true} {
		var source pushdown.Source
		switch {
		case period.OfDeleted && !call.WithDeleted:
			continue
		case call.IsChanges:
			source, err = s.Table.Changes(ctx, period)
		default:
			source, err = s.Table.AsOf(ctx, period.Through)
		}
		if stamper, hasStamps := source.(Stamper); err == nil && hasStamps && s.Relation.Stamped {
			source, err = stamper.Stamped()
		}
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", s.Definition().Name.Table, err)
		}
		parts = append(parts, part{Source: source, of: s, isDeleted: period.OfDeleted})
	}
	return parts, nil
}

// Plan implements pushdown.Source. For an EXPLAIN that does not run the subqueries, it plans on the whole table.
func (s *Source) Plan(ctx context.Context, request *pushdown.Request) (_ pushdown.Access, err error) {
	s.lock.Lock()
	if s.parts == nil {
		s.parts, err = s.resolve(ctx, request.Env)
	}
	parts := s.parts
	s.lock.Unlock()
	if failure := err; errors.Is(err, expr.ErrNotRun) {
		access, err := s.Table.Plan(ctx, &pushdown.Request{Env: request.Env, Limit: pushdown.NoLimit})
		access.Open = func(context.Context) (pushdown.Stream, error) { return nil, failure }
		return access, err
	} else if err != nil {
		return pushdown.Access{}, err
	}
	if len(parts) == 1 && (request.Nearest == nil || parts[0].Definition().Position(s.Definition().Columns[request.Nearest.Column].Name) >= 0) {
		return parts[0].plan(ctx, request)
	}
	return s.planUnion(ctx, parts, request)
}
