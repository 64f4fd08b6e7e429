package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lancegate/internal/execute"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/searchrel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/write"
	"lancegate/pushdown"
)

// Rows is the rows of a result.
type Rows = fastpath.Rows

// Result is a statement's outcome.
type Result struct {
	// Rows is nil unless the statement has an Output. The caller must close it.
	Rows Rows
	// Tag is the command tag. If Counted, the number of rows sent follows it.
	Tag     string
	Counted bool
	// Committed is set if the statement can no longer fail.
	Committed bool
}

// Execute runs a statement that is not empty. After an error, here or from its rows, the caller must call Fail.
func (s *Session) Execute(ctx context.Context, p *Prepared, params []pgtypes.Value) (Result, error) {
	if err := s.Admit(p); err != nil {
		return Result{}, err
	} else if p.IsQuery() || p.statement.parsed.IsReadingCursor() {
		ctx = s.lake().ForQuery(ctx)
	} else if err := s.tidyBefore(ctx, p); err != nil {
		return Result{}, err
	} else if err := s.holdIndexer(ctx, p.bound.Command); err != nil {
		return Result{}, err
	}
	run, err := s.start(ctx, p, params)
	if err == nil && p.bound.LocksRows {
		err = s.admitRowLocks()
	}
	if err != nil {
		return Result{}, err
	}
	s.queried, s.statements = s.queried || p.bound.Query() != nil, s.statements+1
	switch command := p.bound.Command.(type) {
	case *plan.Select:
		open := run.Open
		if s.status != Idle {
			open = run.OpenLasting // a savepoint can keep a suspended portal through another statement's failure
		}
		rows, err := open(ctx)
		return Result{Rows: rows, Tag: "SELECT", Counted: true}, err
	case *plan.CopyTo:
		return s.copyTo(ctx, run, command)
	case *plan.Declare:
		return Result{Tag: "DECLARE CURSOR"}, s.declare(ctx, run, command, *p)
	case *plan.Fetch:
		return s.fetch(ctx, command, p.Output)
	case *plan.Savepoint:
		tag, err := s.savepoint(ctx, command)
		return Result{Tag: tag}, err
	case *plan.Prepare:
		return Result{Tag: "PREPARE"}, s.prepareNamed(ctx, p, command)
	case *plan.Execute:
		return s.executeNamed(ctx, &run.Env, command, p.Output)
	case *plan.Explain:
		return s.explain(ctx, run, command)
	case *plan.Show:
		rows, err := s.show(command.Name)
		return Result{Rows: &rows, Tag: "SHOW"}, err
	case *plan.Set, *plan.Begin, *plan.End, *plan.CloseCursor, *plan.Deallocate, *plan.DiscardAll:
		tag, err := s.control(ctx, p)
		return Result{Tag: tag}, err
	}
	if err := s.admitWrite(); err != nil {
		return Result{}, err
	}
	if command, ok := p.bound.Command.(*plan.Modify); ok {
		return s.modify(ctx, run, command, p.Output != nil)
	}
	tag, err := s.change(ctx, run, p.bound)
	return Result{Tag: tag}, err
}

func (s *Session) admitWrite() error {
	current := s.settings.now()
	if s.queried = true; current.isReadOnly() {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot change the lake in a read-only transaction")
	} else if current.sharding.IsOn() {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot change the lake on a connection that is limited to a shard").
			WithHint("Write through a connection without lancegate.shard.")
	}
	return nil
}

// start takes the statement's snapshot of each table, and plans again if one has changed its columns.
func (s *Session) start(ctx context.Context, p *Prepared, params []pgtypes.Value) (*execute.Run, error) {
	const attempts = 3
	if s.transaction.StartStatement(); p.literals != nil {
		params = p.literals
	}
	run := s.newRun(ctx, params)
	for range attempts {
		fits, err := s.openSources(ctx, p.bound, run)
		if report, isReport := errors.AsType[*sqlerr.Error](err); isReport && p.literals != nil {
			report.Position = 0 // which may count in the template
		}
		if run.Queries = p.bound.queries; fits || err != nil {
			s.showActivity(&run.Env.Env, p)
			return run, err
		}
		if err := s.rebind(ctx, p); err != nil {
			return nil, err
		}
	}
	return nil, sqlerr.New(sqlerr.SerializationFailure, "a table kept changing its columns while the statement was planned")
}

func (s *Session) openSources(ctx context.Context, bound *boundPlan, run *execute.Run) (fits bool, err error) {
	run.Sources = make([]pushdown.Source, len(bound.Relations))
	for i, relation := range bound.Relations {
		definition := relation.Definition
		if relation.Written {
			definition, err = s.lake().Definition(ctx, relation.Name)
		} else if run.Sources[i], err = s.sourceOf(ctx, bound.Relations[:i], relation, run); err == nil {
			definition = run.Sources[i].Definition()
		}
		if err != nil {
			return false, sqlerr.From(err).At(relation.Location)
		} else if !relation.Fits(definition) {
			return false, nil
		}
	}
	sharding := &s.settings.now().sharding
	if sharding.IsOn() {
		if err := limitToShard(ctx, sharding, bound, run); err != nil {
			return false, err
		}
	}
	for i, relation := range bound.Relations {
		if relation.Identified {
			if run.Sources[i], err = write.Identified(run.Sources[i]); err != nil {
				return false, err
			}
		} else if relation.Addressed {
			if run.Sources[i], err = write.Addressed(run.Sources[i]); err != nil {
				return false, err
			}
		} else if relation.Search != nil {
			if run.Sources[i], err = searched(ctx, run, relation); err != nil {
				return false, err
			}
		} else if relation.SearchKey != nil {
			run.Sources[i] = &searchrel.Source{Table: run.Sources[i], Relation: relation, Recall: run.Recall, Probes: run.Probes, Versions: sharding}
		}
		if relation.History != nil {
			run.Sources[i], err = s.lake().Historic(ctx, run.Sources[i], relation)
		} else if relation.Stamped {
			run.Sources[i], err = write.Stamped(run.Sources[i])
		}
		if err != nil {
			return false, sqlerr.From(err).At(relation.Location)
		}
	}
	return true, nil
}

func searched(ctx context.Context, run *execute.Run, relation *plan.Relation) (pushdown.Source, error) {
	query, err := (&expr.Frame{Env: &run.Env}).Eval(relation.Search)
	if err != nil {
		return nil, err
	} else if query.Null {
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "a Lance query cannot be NULL")
	}
	return write.Searched(ctx, run.Sources[relation.Position], []byte(query.Text), run.Recall)
}

// sourceOf gives all uses of a table within a statement the same version.
func (s *Session) sourceOf(ctx context.Context, earlier []*plan.Relation, relation *plan.Relation, run *execute.Run) (pushdown.Source, error) {
	source, err := s.lake().Open(ctx, relation.Name)
	for i, other := range earlier {
		if err == nil && !other.Written && other.Name.Table == relation.Name.Table && run.Sources[i].Definition().Name == source.Definition().Name {
			return run.Sources[i], nil
		}
	}
	return source, err
}

func (s *Session) show(name string) (fastpath.Fixed, error) {
	if name != "" {
		value, err := s.settings.show(name)
		return fastpath.Fixed{{{Text: value}}}, err
	}
	var rows fastpath.Fixed
	for _, name := range s.settings.names() {
		value, _ := s.settings.show(name)
		rows = append(rows, []pgtypes.Value{{Text: name}, {Text: value}, {Text: describe(name)}})
	}
	return rows, nil
}

// control runs the statements that change only the session.
func (s *Session) control(ctx context.Context, p *Prepared) (tag string, err error) {
	switch command := p.bound.Command.(type) {
	case *plan.Set:
		if command.Local && !s.isInBlock(p) {
			s.client.Notice("WARNING", sqlerr.New(sqlerr.NoActiveTransaction, "SET LOCAL can only be used in transaction blocks"))
		}
		if command.ResetAll {
			s.settings.resetAll()
		}
		return command.Tag, s.assign(command.Assignments, command.Local)
	case *plan.Begin:
		if s.status == InBlock {
			s.client.Notice("WARNING", sqlerr.New(sqlerr.ActiveTransaction, "there is already a transaction in progress"))
		}
		s.status = InBlock
		return command.Tag, s.assign(command.Modes, true)
	case *plan.End:
		if s.status == Idle {
			s.client.Notice("WARNING", sqlerr.New(sqlerr.NoActiveTransaction, "there is no transaction in progress"))
		}
		if command.Commit && s.status != Failed {
			return "COMMIT", s.end(ctx, true)
		}
		return "ROLLBACK", s.end(ctx, false)
	case *plan.CloseCursor:
		return s.closeCursor(command.Name)
	case *plan.Deallocate:
		if command.Name == "" {
			s.forgetNamed()
			return "DEALLOCATE ALL", nil
		}
		_, err := s.Stored(command.Name)
		s.Forget(command.Name)
		return "DEALLOCATE", err
	case *plan.DiscardAll:
		if s.status != Idle {
			return "", sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
		}
		s.forgetNamed()
		s.closeCursors(anyCursor)
		s.locker.UnlockAll()
		s.transaction.Numbering.Forget()
		s.settings.resetAll()
		return "DISCARD ALL", s.lake().DiscardTemporary(ctx)
	}
	return "", fmt.Errorf("no way to run %T", p.bound.Command)
}

func (s *Session) assign(assignments []plan.Assignment, local bool) error {
	before := s.settings.now()
	for _, assignment := range assignments {
		if err := s.settings.assign(assignment, local); err != nil {
			return err
		}
	}
	if after := s.settings.now(); s.queried && (after.isRepeatable() != before.isRepeatable() || before.isReadOnly() && !after.isReadOnly()) {
		return sqlerr.New(sqlerr.ActiveTransaction, "a transaction's isolation level and read-write mode must be set before any query")
	}
	return nil
}

func (s *Session) newRun(ctx context.Context, params []pgtypes.Value) *execute.Run {
	current := s.settings.now()
	run := &execute.Run{Engine: s.manager.engine, EngineOnly: current.engineOnly}
	run.Run = fastpath.Run{Env: expr.Env{Env: s.Env(), Context: ctx, Session: s, Params: params}, Recall: current.recall, Probes: current.probes}
	if run.Env.Started = run.Env.Now; s.status != Idle {
		run.Env.Started = time.Now()
	}
	if run.ApproximatesCursors = current.approximatesCursors; current.exactOnly {
		run.Recall, run.Probes = 1, 0
	}
	return run
}
