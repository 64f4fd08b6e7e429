package session

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"lancegate/internal/execute"
	"lancegate/internal/headroom"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/sqlplan"
)

// Statement is a parsed statement, which sessions share along with its latest plan.
type Statement struct {
	parsed sqlplan.Statement
	latest atomic.Pointer[boundPlan]
	// lifted is nil unless the statement shares the plan of a template.
	lifted *lifting
	// hasNeighbours is set if its message holds others.
	hasNeighbours bool
}

// boundPlan is a plan with its pushdown decided.
type boundPlan struct {
	*plan.Plan
	declared []pgtypes.Type
	queries  *execute.Queries
}

// parseCache keeps statements by their text. A tree and its plan take some tens of bytes for each byte of text.
type parseCache = otter.Cache[string, []*Statement]

const (
	cachedTextBytes = 2 << 20
	maxCachedText   = 64 << 10
)

func newParseCache() *parseCache {
	return otter.Must(&otter.Options[string, []*Statement]{
		MaximumWeight: cachedTextBytes,
		Weigher:       func(text string, _ []*Statement) uint32 { return uint32(len(text) + 64) },
	})
}

// Parse splits text into statements.
func (s *Session) Parse(text string) ([]*Statement, error) {
	if statements := s.parseLifted(text); statements != nil {
		return statements, nil
	}
	return s.parseAsWritten(text)
}

func (s *Session) parseAsWritten(text string) ([]*Statement, error) {
	if statements, ok := s.manager.parses.GetIfPresent(text); ok {
		return statements, nil
	}
	parsed, err := sqlplan.Parse(text)
	if err != nil {
		return nil, err
	}
	statements := make([]*Statement, len(parsed))
	for i := range parsed {
		statements[i] = &Statement{parsed: parsed[i], hasNeighbours: len(parsed) > 1}
	}
	if len(text) <= maxCachedText {
		s.manager.parses.Set(text, statements)
	}
	return statements, nil
}

// Prepared is a statement whose parameters and result have been described to a client.
type Prepared struct {
	// Text is the statement's source, in which error positions count.
	Text   string
	Params []pgtypes.Type
	// Output is nil if the statement returns no rows.
	Output []plan.Output

	// statement is nil for empty text.
	statement *Statement
	bound     *boundPlan
	stored    time.Time
	fromSQL   bool
	// literals holds the parameters of a template's plan, of which the client knows nothing. A plan of the text itself ignores them.
	literals []pgtypes.Value
}

// IsEmpty reports whether the text held no statement.
func (p *Prepared) IsEmpty() bool { return p.statement == nil }

// IsQuery reports whether the statement is a SELECT or the like.
func (p *Prepared) IsQuery() bool {
	if p.IsEmpty() {
		return false
	}
	_, isSelect := p.bound.Command.(*plan.Select)
	return isSelect
}

// Admit refuses a statement that cannot run in the transaction's state.
func (s *Session) Admit(p *Prepared) error {
	if s.status == Failed && p.statement != nil && !p.statement.parsed.EndsFailure() {
		return sqlerr.New(sqlerr.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

// Prepare plans one of the statements of some text, or none. paramOIDs holds 0 for a type to infer.
func (s *Session) Prepare(ctx context.Context, text string, statement *Statement, paramOIDs []uint32) (*Prepared, error) {
	if statement != nil && statement.lifted != nil {
		return s.prepareLifted(ctx, text, statement.lifted, paramOIDs)
	}
	p := &Prepared{Text: text, statement: statement}
	for _, oid := range paramOIDs {
		t, known := pgtypes.ByOID(oid)
		if oid == 0 {
			t = pgtypes.Unknown
		} else if !known {
			return nil, sqlerr.Unsupported("a parameter of the type with OID %d is not supported", oid)
		}
		p.Params = append(p.Params, t)
	}
	if err := s.Admit(p); err != nil || statement == nil {
		return p, err
	} else if statement.parsed.IsQuery() || statement.parsed.IsReadingCursor() {
		ctx = s.lake().ForQuery(ctx)
	}
	s.transaction.StartStatement()
	if p.bound = statement.latest.Load(); p.bound == nil || !slices.Equal(p.bound.declared, p.Params) || !s.isCurrent(ctx, p.bound) {
		if err := s.bind(ctx, p, p.Params); err != nil {
			return nil, err
		}
	}
	p.Params, p.Output = p.bound.Params, p.bound.Output
	return p, nil
}

// isCurrent reports whether every table is as a plan assumes. Binding again reports any failure, with its position.
func (s *Session) isCurrent(ctx context.Context, bound *boundPlan) bool {
	return !slices.ContainsFunc(bound.Relations, func(relation *plan.Relation) bool {
		definition, err := s.lake().Definition(ctx, relation.Name)
		return err != nil || !relation.Fits(definition)
	})
}

func (s *Session) bind(ctx context.Context, p *Prepared, declared []pgtypes.Type) error {
	env := s.Env()
	planned, err := p.statement.parsed.Bind(declared, &env, names{Session: s, ctx: ctx})
	if err != nil {
		return err
	}
	p.bound = &boundPlan{Plan: planned, declared: declared, queries: execute.Prepare(planned)}
	if !planned.Private {
		p.statement.latest.Store(p.bound)
	}
	return nil
}

// rebind plans a statement again after a table changed. The client still expects the result that was described.
func (s *Session) rebind(ctx context.Context, p *Prepared) error {
	stale := p.bound
	if err := s.unlift(p); err != nil {
		return err
	} else if err := s.bind(ctx, p, p.Params); err != nil {
		return err
	} else if !plan.SameOutput(p.bound.Output, p.Output) {
		p.bound = stale
		return errResultChanged()
	}
	return nil
}

func errResultChanged() error { return sqlerr.Unsupported("cached plan must not change result type") }

// Store keeps a prepared statement under a name. The empty name is simply replaced.
func (s *Session) Store(name string, p *Prepared) error {
	if name == "" {
		s.prepared[name] = p
		return nil
	} else if s.prepared[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	} else if len(s.prepared) >= maxPrepared {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d prepared statements", maxPrepared)
	} else if err := headroom.Check(); err != nil {
		return err
	}
	s.prepared[name], p.stored = p, time.Now()
	return nil
}

// Stored returns the prepared statement of a name.
func (s *Session) Stored(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "prepared statement %q does not exist", name)
}

// forgetNamed spares the unnamed statement, which may be the one that is running.
func (s *Session) forgetNamed() {
	maps.DeleteFunc(s.prepared, func(name string, _ *Prepared) bool { return name != "" })
}

// isInBlock also holds where statements share an implicit transaction, in one message or in a pipeline.
func (s *Session) isInBlock(p *Prepared) bool {
	return s.status != Idle || p.statement.hasNeighbours || s.statements > 1
}

// Forget drops the prepared statement of a name, if there is one.
func (s *Session) Forget(name string) { delete(s.prepared, name) }
