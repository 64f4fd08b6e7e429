package session

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

// prepareNamed runs PREPARE, whose statements share their names with those of the protocol.
func (s *Session) prepareNamed(ctx context.Context, outer *Prepared, command *plan.Prepare) error {
	inner, err := s.Prepare(ctx, outer.Text, &Statement{parsed: outer.statement.parsed.Prepared()}, command.ParamOIDs)
	if err != nil {
		return err
	}
	inner.fromSQL = true
	return s.Store(command.Name, inner)
}

// executeNamed runs EXECUTE. The name may have come to mean another statement since this one was described.
func (s *Session) executeNamed(ctx context.Context, env *expr.Env, command *plan.Execute, described []plan.Output) (Result, error) {
	inner, err := s.Stored(command.Name)
	if err != nil {
		return Result{}, err
	} else if !slices.Equal(inner.Params, command.Params) || !plan.SameOutput(inner.Output, described) || !inner.isPreparable() {
		return Result{}, errResultChanged()
	}
	frame, params := expr.Frame{Env: env}, make([]pgtypes.Value, len(command.Args))
	for i, arg := range command.Args {
		if params[i], err = frame.Eval(arg); err != nil {
			return Result{}, err
		}
	}
	return s.Execute(ctx, inner, params)
}

// isPreparable holds for what PREPARE can name. The protocol can name anything, even an EXECUTE of itself.
func (p *Prepared) isPreparable() bool {
	if p.IsEmpty() {
		return false
	}
	_, isExecute := p.bound.Command.(*plan.Execute)
	return !isExecute
}

// names implements plan.Names for the length of one statement's binding.
type names struct {
	*Session
	ctx context.Context //nolint:containedctx // the binder itself does no I/O and takes none
}

func (n names) Table(name tabledef.Name) (*tabledef.Table, error) {
	return n.lake().Definition(n.ctx, name)
}

func (n names) Cursor(name string) ([]plan.Output, error) {
	c, err := n.cursor(name)
	if err != nil {
		return nil, err
	}
	return c.Output, nil
}

func (n names) Statement(name string) ([]pgtypes.Type, []plan.Output, error) {
	p, err := n.Stored(name)
	if err != nil {
		return nil, nil, err
	}
	return p.Params, p.Output, nil
}
