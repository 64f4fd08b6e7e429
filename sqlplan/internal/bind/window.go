package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// The parser's options of a frame: PostgreSQL's FRAMEOPTION_ flags. The flag of an end is twice that of the same start.
const frameGiven = 0x1

var (
	frameUnits      = map[int32]string{0x2: "RANGE", 0x4: "ROWS", 0x8: "GROUPS"}
	frameStarts     = map[int32]string{0x20: "UNBOUNDED PRECEDING", 0x80: "UNBOUNDED FOLLOWING", 0x200: "CURRENT ROW", 0x800: "PRECEDING", 0x2000: "FOLLOWING"}
	frameExclusions = map[int32]string{0x8000: "CURRENT ROW", 0x10000: "GROUP", 0x20000: "TIES"}
)

func flagged(words map[int32]string, options int32) string {
	for flag, word := range words {
		if options&flag != 0 {
			return word
		}
	}
	return ""
}

func errWindowIn(clause string, location int32) error {
	return sqlerr.New(sqlerr.WindowingError, "window functions are not allowed in %s", clause).At(location)
}

func (s *scope) findWindow(n *expr.Node) *expr.Node {
	return s.findColumn(n, func(c columnInfo) bool { return c.depth == s.depth && c.role == windowRole })
}

// checkScalar refuses windows and sets in a clause that allows aggregates.
func (s *scope) checkScalar(clause string, nodes ...*expr.Node) error {
	for _, n := range nodes {
		if window := s.findWindow(n); window != nil {
			return errWindowIn(clause, window.Location)
		} else if set := n.Find(isSet); set != nil {
			return sqlerr.Unsupported("set-returning functions are not allowed in %s", clause).At(set.Location)
		}
	}
	return nil
}

// window adds a call with OVER to the query, and returns the column that stands for its result.
func (s *scope) window(call *expr.Node, node *pg.FuncCall) (*expr.Node, error) {
	if s.clause != "" {
		return nil, errWindowIn(s.clause, node.GetLocation())
	} else if err := refuse(
		feature{"DISTINCT in a window function", node.GetAggDistinct()},
		feature{"ORDER BY or WITHIN GROUP in a window function", node.GetAggOrder() != nil},
		feature{"FILTER on a window function that is no aggregate", node.GetAggFilter() != nil && call.Function.Window},
	); err != nil {
		return nil, sqlerr.From(err).At(node.GetLocation())
	}
	definition := node.GetOver()
	if name := definition.GetName(); name != "" {
		if definition = namedWindow(s.windows, name); definition == nil {
			return nil, errNoWindow(name, node.GetOver().GetLocation())
		}
	}
	window, err := s.windowOf(definition)
	if err == nil {
		window.Call, err = s.aggregateParts(call, node)
	}
	if err == nil {
		err = s.checkScalar("the arguments of a window function", append(slices.Clone(call.Args), window.Call.Filter)...)
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(s.query.Windows, func(other plan.Window) bool { return sameWindow(window, other) })
	if at < 0 {
		window.Call.Column = s.newColumn(s.callName(call)+" OVER (?)", call.Type, columnInfo{role: windowRole, fields: s.fieldsOf(call)})
		at, s.query.Windows = len(s.query.Windows), append(s.query.Windows, window)
	}
	return locatedAt(s.query.Windows[at].Call.Column, node.GetLocation()), checkCount(len(s.query.Windows), "window functions")
}

func sameWindow(a, b plan.Window) bool {
	sameBound := func(a, b plan.Bound) bool { return a.Side == b.Side && expr.Equal(a.Offset, b.Offset) }
	return sameCall(a.Call, b.Call) && slices.EqualFunc(a.Partition, b.Partition, expr.Equal) && plan.SameOrder(a.Order, b.Order) &&
		a.Frame.Unit == b.Frame.Unit && a.Frame.Exclude == b.Frame.Exclude && sameBound(a.Frame.Start, b.Frame.Start) && sameBound(a.Frame.End, b.Frame.End)
}

func namedWindow(among []*pg.Node, name string) *pg.WindowDef {
	for _, item := range among {
		if item.GetWindowDef().GetName() == name {
			return item.GetWindowDef()
		}
	}
	return nil
}

func errNoWindow(name string, location int32) error {
	return sqlerr.New(sqlerr.UndefinedObject, "window %q does not exist", name).At(location)
}

// checkWindows checks the WINDOW clause, whose windows need not be used.
func (s *scope) checkWindows(*pg.SelectStmt, []string) error {
	if err := checkCount(len(s.windows), "named windows"); err != nil {
		return err
	}
	for i, item := range s.windows {
		definition := item.GetWindowDef()
		if namedWindow(s.windows[:i], definition.GetName()) != nil {
			return sqlerr.New(sqlerr.WindowingError, "window %q is already defined", definition.GetName()).At(definition.GetLocation())
		}
		window, err := s.windowOf(definition)
		if err != nil {
			return err
		}
		s.perGroup = append(s.perGroup, window.Partition...)
		for _, key := range window.Order {
			s.perGroup = append(s.perGroup, key.Value)
		}
	}
	return nil
}

func (s *scope) windowOf(definition *pg.WindowDef) (window plan.Window, err error) {
	window, isBound := s.boundWindows[definition]
	if isBound {
		return window, nil
	} else if s.boundWindows == nil {
		s.boundWindows = map[*pg.WindowDef]plan.Window{}
	}
	window, err = s.bindWindow(definition)
	s.boundWindows[definition] = window
	return window, err
}

func (s *scope) bindWindow(definition *pg.WindowDef) (window plan.Window, err error) {
	if name := definition.GetRefname(); name != "" {
		earlier := s.windows
		if at := slices.IndexFunc(earlier, func(item *pg.Node) bool { return item.GetWindowDef() == definition }); at >= 0 {
			earlier = earlier[:at]
		}
		base := namedWindow(earlier, name)
		if base == nil {
			return window, errNoWindow(name, definition.GetLocation())
		} else if window, err = s.windowOf(base); err != nil {
			return window, err
		} else if definition.GetPartitionClause() != nil || definition.GetOrderClause() != nil && window.Order != nil || base.GetFrameOptions()&frameGiven != 0 {
			return window, sqlerr.New(sqlerr.WindowingError, "cannot override the PARTITION BY, ORDER BY or frame of window %q", name).At(definition.GetLocation())
		}
	}
	bind := func(tree *pg.Node) (*expr.Node, error) {
		n, err := s.typed(tree)
		if err != nil {
			return nil, err
		}
		return n, s.checkScalar("window definitions", n)
	}
	if err := checkCount(len(definition.GetPartitionClause()), "keys in PARTITION BY"); err != nil {
		return window, err
	}
	for _, item := range definition.GetPartitionClause() {
		n, err := bind(item)
		if err != nil {
			return window, err
		}
		window.Partition = append(window.Partition, n)
	}
	order, err := s.sortKeys(definition.GetOrderClause(), bind)
	if window.Order = append(window.Order, order...); err != nil {
		return window, err
	} else if err := checkComparable("equality", window.Partition...); err != nil {
		return window, err
	}
	window.Frame, err = s.frame(definition, window.Order)
	return window, err
}

func (s *scope) frame(definition *pg.WindowDef, order []plan.SortKey) (frame plan.Frame, err error) {
	options, location := definition.GetFrameOptions(), definition.GetLocation()
	frame = plan.Frame{
		Unit: flagged(frameUnits, options), Exclude: flagged(frameExclusions, options),
		Start: plan.Bound{Side: flagged(frameStarts, options)}, End: plan.Bound{Side: flagged(frameStarts, options>>1)},
	}
	if frame.Unit == "GROUPS" && order == nil {
		return frame, sqlerr.New(sqlerr.WindowingError, "GROUPS mode requires an ORDER BY clause").At(location)
	}
	for bound, tree := range map[*plan.Bound]*pg.Node{&frame.Start: definition.GetStartOffset(), &frame.End: definition.GetEndOffset()} {
		if tree == nil {
			continue
		} else if frame.Unit != "RANGE" {
			bound.Offset, err = s.constantClause(frame.Unit, tree, pgtypes.Int8)
		} else if len(order) != 1 {
			err = sqlerr.New(sqlerr.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column").At(location)
		} else {
			bound.Offset, err = s.rangeOffset(tree, order[0].Value.Type)
		}
		if err != nil {
			return frame, err
		}
	}
	return frame, nil
}

func (s *scope) rangeOffset(tree *pg.Node, sorted pgtypes.Type) (*expr.Node, error) {
	offsetType, ok := map[pgtypes.Type]pgtypes.Type{
		pgtypes.Int2: pgtypes.Int8, pgtypes.Int4: pgtypes.Int8, pgtypes.Int8: pgtypes.Int8, pgtypes.Numeric: pgtypes.Numeric,
		pgtypes.Float4: pgtypes.Float8, pgtypes.Float8: pgtypes.Float8, pgtypes.IntervalType: pgtypes.IntervalType,
		pgtypes.Date: pgtypes.IntervalType, pgtypes.Time: pgtypes.IntervalType, pgtypes.Timestamp: pgtypes.IntervalType, pgtypes.Timestamptz: pgtypes.IntervalType,
	}[sorted.Bare()]
	defer s.within("RANGE")()
	given, err := s.expression(tree)
	if err == nil && offsetType.Is(pgtypes.Int8) && given.Type.Is(pgtypes.Unknown) {
		given, err = s.coerce(given, sorted, expr.Implicit)
	}
	if err != nil {
		return nil, err
	} else if !ok || !expr.CanCast(given.Type, offsetType, expr.Implicit) {
		return nil, sqlerr.Unsupported("RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s", sorted.Bare(), given.Type.Bare()).At(given.Location)
	} else if err := s.checkConstant("RANGE", given); err != nil {
		return nil, err
	}
	return s.coerce(given, offsetType, expr.Implicit)
}
