// Package sqlplan parses SQL with PostgreSQL's own grammar, binds its names and gives every
// expression its PostgreSQL type. What it cannot plan it refuses by name, with SQLSTATE 0A000.
package sqlplan

import (
	"errors"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/sqlplan/internal/bind"
)

// Statement is one parsed statement. It never changes and may be shared.
type Statement struct {
	tree *pg.Node
}

// Parse splits text into statements. Error positions, here and in Bind, count bytes of that text.
func Parse(text string) ([]Statement, error) {
	if err := pgtypes.CheckEncoding(text); err != nil {
		return nil, err
	}
	release, err := reserveTrees(text)
	defer release()
	if err != nil {
		return nil, err
	} else if err := checkDepth(text); err != nil {
		return nil, err
	}
	tree, err := pg.Parse(text)
	if err != nil {
		tree, err = parseWithOptimize(text, err)
	}
	if err != nil {
		return nil, syntaxError(text, err)
	}
	statements := make([]Statement, len(tree.GetStmts()))
	for i, raw := range tree.GetStmts() {
		statements[i].tree = raw.GetStmt()
	}
	return statements, nil
}

func syntaxError(text string, err error) error {
	failure, ok := errors.AsType[*parser.Error](err)
	if !ok {
		// An escape in a string can spell bytes that the tree's encoding then refuses.
		if strings.Contains(err.Error(), "UTF-8") {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
		}
		return sqlerr.New(sqlerr.StatementTooComplex, "the statement is too complex: %v", err)
	}
	report, characters := sqlerr.New(sqlerr.SyntaxError, "%s", failure.Message), 0
	if strings.HasPrefix(failure.Message, "invalid byte sequence") {
		report.Code = sqlerr.CharacterNotInRepertoire
	}
	if failure.Cursorpos > 0 {
		report.Position = len(text) + 1
	}
	for offset := range text {
		if characters++; characters == failure.Cursorpos {
			report.Position = offset + 1
		}
	}
	return report
}

// EndsFailure reports whether the statement may run in a transaction that has failed.
func (s Statement) EndsFailure() bool {
	kind := s.tree.GetTransactionStmt().GetKind()
	return kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT || kind == pg.TransactionStmtKind_TRANS_STMT_ROLLBACK ||
		kind == pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO
}

// IsQuery reports whether the statement is a SELECT or the like.
func (s Statement) IsQuery() bool { return s.tree.GetSelectStmt() != nil }

// IsReadingCursor reports whether the statement is the DECLARE of a query without FOR UPDATE or the like.
func (s Statement) IsReadingCursor() bool {
	query := s.tree.GetDeclareCursorStmt().GetQuery().GetSelectStmt()
	return query != nil && len(query.GetLockingClause()) == 0
}

// WrapsQuery reports whether the statement is a query, or declares or explains one.
func (s Statement) WrapsQuery() bool {
	return s.IsQuery() || s.tree.GetDeclareCursorStmt() != nil || s.tree.GetExplainStmt().GetQuery().GetSelectStmt() != nil
}

// Prepared returns the statement inside a PREPARE.
func (s Statement) Prepared() Statement { return Statement{tree: s.tree.GetPrepareStmt().GetQuery()} }

// Bind plans a statement. declared holds the parameter types that the client gave, with
// pgtypes.Unknown for those to infer. env only checks literals.
func (s Statement) Bind(declared []pgtypes.Type, env *pgtypes.Env, names plan.Names) (*plan.Plan, error) {
	return bind.Statement(s.tree, declared, env, names, parseOne)
}

// BindDefault returns the expression that gives a column its default.
func BindDefault(column tabledef.Column, env *pgtypes.Env) (*expr.Node, error) {
	return bind.Default(column, env, parseOne)
}

// BindCheck returns the condition of a constraint, whose parameters are the constraint's columns.
func BindCheck(table *tabledef.Table, check tabledef.Check, env *pgtypes.Env) (*expr.Node, error) {
	return bind.Check(table, check, env, parseOne)
}

// parseOne returns nil unless the text is one statement.
func parseOne(text string) (*pg.Node, error) {
	statements, err := Parse(text)
	if len(statements) != 1 {
		return nil, err
	}
	return statements[0].tree, nil
}
