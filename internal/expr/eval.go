package expr

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"lancegate/internal/headroom"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Session is what functions may ask of the connection.
type Session interface {
	Setting(name string) (string, error)
	// SetSetting is set_config; it returns the value as SHOW would.
	SetSetting(name, value string, local bool) (string, error)
	Database() string
	Sequences() Sequences
	ProcessID() uint32
	// Addresses returns the client's and then the server's. They are not valid without a network.
	Addresses() [2]netip.AddrPort
	Locker() Locker
}

// Env is one execution of a statement.
type Env struct {
	pgtypes.Env

	// Context ends when the statement is cancelled; it serves functions that wait.
	Context context.Context //nolint:containedctx // function bodies take no other argument
	Session Session
	// Started is the start of the statement.
	Started time.Time
	Params  []pgtypes.Value
	// Subqueries holds what each gave: its value, or the error that is due if the value is needed.
	Subqueries []Outcome
}

// Outcome is a value or an error.
type Outcome struct {
	Value pgtypes.Value
	Err   error
}

// ErrNotRun is the Outcome of a subquery that has no value for the whole statement, or not yet.
var ErrNotRun = errors.New("a subquery's value was needed before it was run")

// Frame evaluates expressions on one row at a time. One goroutine may use it.
type Frame struct {
	Env *Env
	// Readers holds a reader for each input column that the expressions use.
	Readers []pgtypes.Reader
	Row     int
	stack   []pgtypes.Value
	subject pgtypes.Value
}

// Eval returns the value of an expression on the current row.
func (f *Frame) Eval(n *Node) (pgtypes.Value, error) {
	switch n.Kind {
	case Const:
		return n.Value, nil
	case Param:
		return f.Env.Params[n.Index], nil
	case Subquery:
		return f.Env.Subqueries[n.Index].Value, f.Env.Subqueries[n.Index].Err
	case Column:
		return f.Readers[n.Index](f.Row)
	case Call:
		return f.call(n)
	case And, Or:
		return f.logic(n.Args, n.Kind == Or)
	case Case:
		return f.choose(n.Args)
	case Let:
		return f.let(n.Args[0], n.Args[1])
	case Subject:
		return f.subject, nil
	default:
		for _, arg := range n.Args {
			if v, err := f.Eval(arg); err != nil || !v.Null {
				return v, err
			}
		}
		return pgtypes.Null, nil
	}
}

// EvalAll puts the value of each expression into a slice.
func (f *Frame) EvalAll(nodes []*Node, into []pgtypes.Value) (err error) {
	for i := 0; i < len(nodes) && err == nil; i++ {
		into[i], err = f.Eval(nodes[i])
	}
	return err
}

func (f *Frame) call(n *Node) (pgtypes.Value, error) {
	base, sawNull := len(f.stack), false
	for _, arg := range n.Args {
		v, err := f.Eval(arg)
		if err != nil {
			f.stack = f.stack[:base]
			return v, err
		}
		f.stack, sawNull = append(f.stack, v), sawNull || v.Null
	}
	args := f.stack[base:]
	if f.stack = f.stack[:base]; sawNull && !n.Function.SeesNulls {
		return pgtypes.Null, nil
	}
	v, err := n.Function.Body(f.Env, args)
	if err == nil && isLarge(v) {
		err = headroom.Check()
	}
	return v, err
}

// logic stops at the first argument that equals decisive: true for OR, false for AND.
func (f *Frame) logic(args []*Node, decisive bool) (pgtypes.Value, error) {
	result := pgtypes.BoolValue(!decisive)
	for _, arg := range args {
		v, err := f.Eval(arg)
		if err != nil || !v.Null && v.IsTrue() == decisive {
			return v, err
		} else if v.Null {
			result = v
		}
	}
	return result, nil
}

func (f *Frame) choose(args []*Node) (pgtypes.Value, error) {
	for ; len(args) > 1; args = args[2:] {
		if condition, err := f.Eval(args[0]); err != nil {
			return condition, err
		} else if condition.IsTrue() {
			return f.Eval(args[1])
		}
	}
	return f.Eval(args[0])
}

func (f *Frame) let(subject, body *Node) (v pgtypes.Value, err error) {
	outer := f.subject
	if v, err = f.Eval(subject); err == nil {
		f.subject = v
		v, err = f.Eval(body)
	}
	f.subject = outer
	return v, err
}

// Fold replaces parameters and all that is constant with values, so that rows pay only for what
// varies. A part that fails stays as it is, and fails only if a row needs it. n may be nil.
func (f *Frame) Fold(n *Node) *Node {
	if n == nil || n.Kind == Const || n.Kind == Column || n.Kind == Subject {
		return n
	}
	folded := *n
	folded.Args = make([]*Node, len(n.Args))
	isConstant := n.Kind != Call || !n.Function.Volatile && n.Function.Body != nil
	for i, arg := range n.Args {
		folded.Args[i] = f.Fold(arg)
		isConstant = isConstant && folded.Args[i].Kind == Const
	}
	if isConstant {
		if v, err := f.Eval(&folded); err == nil {
			return Constant(n.Type, v)
		}
	} else if n.Kind == Call && n.Function.specialise != nil {
		folded.Function = n.Function.specialise(folded.Args)
	}
	return &folded
}

// ErrSeveralRows is the failure of a scalar subquery.
func ErrSeveralRows() error {
	return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
}
