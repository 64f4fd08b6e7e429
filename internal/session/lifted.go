package session

import (
	"context"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/sqlplan"
)

// postgres_fdw, and drivers that fill in parameters themselves, spell each search's vector out in a new text. Parsing
// and binding that takes longer than the search. So such texts share the plan of a template, in which the vector is a
// parameter that the client does not see. If anything goes wrong, the text is planned as written, and gives its own error.

// lifting is a text's template, and the literals that were taken out.
type lifting struct {
	template *Statement
	literals []string
}

// parseLifted returns nil unless the text is one query that has a template.
func (s *Session) parseLifted(text string) []*Statement {
	template, literals := sqlplan.LiftVectors(text)
	if literals == nil {
		return nil
	}
	statements, err := s.parseAsWritten(template)
	if err != nil || len(statements) != 1 || !statements[0].parsed.WrapsQuery() {
		return nil
	}
	return []*Statement{{parsed: statements[0].parsed, lifted: &lifting{template: statements[0], literals: literals}}}
}

func (s *Session) prepareLifted(ctx context.Context, text string, lifted *lifting, paramOIDs []uint32) (*Prepared, error) {
	if len(paramOIDs) == 0 {
		if p, err := s.Prepare(ctx, text, lifted.template, nil); err == nil && p.takeLiterals(lifted.literals) {
			return p, nil
		}
	}
	statements, err := s.parseAsWritten(text)
	if err != nil {
		return nil, err
	}
	return s.Prepare(ctx, text, statements[0], paramOIDs)
}

// takeLiterals reports whether they could all become the values of a template's parameters.
func (p *Prepared) takeLiterals(literals []string) bool {
	if _, makesTable := p.bound.Command.(*plan.CreateTable); makesTable || len(p.Params) != len(literals) {
		return false
	}
	for i, t := range p.Params {
		if !t.IsVector() && !t.Is(pgtypes.Text) || pgtypes.CheckEncoding(literals[i]) != nil {
			return false
		}
		v, err := t.Info().Parse(literals[i], nil)
		if p.literals = append(p.literals, v); err != nil {
			return false
		}
	}
	p.Params = nil
	return true
}

// unlift makes a statement that must be bound again stand for its own text.
func (s *Session) unlift(p *Prepared) error {
	if p.literals == nil {
		return nil
	}
	statements, err := s.parseAsWritten(p.Text)
	if err == nil {
		p.statement = statements[0]
	}
	return err
}
