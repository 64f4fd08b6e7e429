package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// sessionCommand binds the statements that touch no table.
func (b *binder) sessionCommand(tree *pg.Node) (any, error) {
	switch node := tree.GetNode().(type) {
	case *pg.Node_VariableSetStmt:
		return set(node.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		return b.show(node.VariableShowStmt.GetName()), nil
	case *pg.Node_TransactionStmt:
		return transaction(node.TransactionStmt)
	case *pg.Node_FetchStmt:
		return b.fetch(node.FetchStmt)
	case *pg.Node_ClosePortalStmt:
		return &plan.CloseCursor{Name: node.ClosePortalStmt.GetPortalname()}, nil
	case *pg.Node_PrepareStmt:
		return prepare(node.PrepareStmt)
	case *pg.Node_ExecuteStmt:
		return b.execute(node.ExecuteStmt)
	case *pg.Node_DeallocateStmt:
		return &plan.Deallocate{Name: node.DeallocateStmt.GetName()}, nil
	case *pg.Node_DiscardStmt:
		if target := node.DiscardStmt.GetTarget(); target == pg.DiscardMode_DISCARD_TEMP {
			return &plan.DiscardTemporary{}, nil
		} else if target != pg.DiscardMode_DISCARD_ALL {
			// Plans are checked at every use, and no numbers of sequences are held.
			return &plan.Set{Tag: strings.Replace(target.String(), "_", " ", 1)}, nil
		}
		return &plan.DiscardAll{}, nil
	case *pg.Node_LockStmt:
		return b.lock(node.LockStmt)
	case *pg.Node_UnlistenStmt:
		return &plan.Set{Tag: "UNLISTEN"}, nil // nothing can be listened to
	}
	return nil, unsupportedNode(tree)
}

// lock takes only the mode that any query takes. Naming the tables is enough for a transaction to keep their versions.
func (b *binder) lock(stmt *pg.LockStmt) (*plan.Set, error) {
	const accessShare = 1
	for _, table := range stmt.GetRelations() {
		if _, err := b.relation(table.GetRangeVar()); err != nil {
			return nil, err
		}
	}
	return &plan.Set{Tag: "LOCK TABLE"}, refuse(feature{"LOCK in a mode other than ACCESS SHARE", stmt.GetMode() != accessShare})
}

func (b *binder) show(name string) *plan.Show {
	if name == "all" {
		b.plan.Output = []plan.Output{{Name: "name", Type: pgtypes.Text}, {Name: "setting", Type: pgtypes.Text}, {Name: "description", Type: pgtypes.Text}}
		return &plan.Show{}
	}
	b.plan.Output = []plan.Output{{Name: plan.SettingName(name), Type: pgtypes.Text}}
	return &plan.Show{Name: name}
}

func set(stmt *pg.VariableSetStmt) (*plan.Set, error) {
	command, name := &plan.Set{Tag: "SET", Local: stmt.GetIsLocal()}, stmt.GetName()
	switch stmt.GetKind() {
	case pg.VariableSetKind_VAR_SET_VALUE:
		if len(stmt.GetArgs()) > 1 && name != "search_path" && plan.SettingName(name) != "DateStyle" {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", name)
		}
		var values []string
		for _, arg := range stmt.GetArgs() {
			if values = append(values, optionText(arg)); name == "search_path" {
				values[len(values)-1] = expr.Identifier(optionText(arg))
			} else if arg.GetTypeCast() != nil {
				return nil, sqlerr.Unsupported("an interval as a time zone is not supported")
			}
		}
		command.Assignments = []plan.Assignment{{Name: name, Value: strings.Join(values, ", ")}}
	case pg.VariableSetKind_VAR_SET_DEFAULT:
		command.Assignments = []plan.Assignment{{Name: name, Reset: true}}
	case pg.VariableSetKind_VAR_RESET:
		command.Tag, command.Assignments = "RESET", []plan.Assignment{{Name: name, Reset: true}}
	case pg.VariableSetKind_VAR_RESET_ALL:
		command.Tag, command.ResetAll = "RESET", true
	default:
		prefix, known := map[string]string{"TRANSACTION": "", "SESSION CHARACTERISTICS": "default_"}[name]
		if !known {
			return nil, sqlerr.Unsupported("this form of SET %s is not supported", name)
		}
		command.Assignments = transactionModes(prefix, stmt.GetArgs())
	}
	return command, nil
}

// transactionModes uses the parser's names for the modes, which are those of their settings.
func transactionModes(prefix string, options []*pg.Node) []plan.Assignment {
	var modes []plan.Assignment
	for _, item := range options {
		modes = append(modes, plan.Assignment{Name: prefix + item.GetDefElem().GetDefname(), Value: optionText(item.GetDefElem().GetArg())})
	}
	return modes
}

func transaction(stmt *pg.TransactionStmt) (any, error) {
	switch stmt.GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return &plan.Begin{Tag: "BEGIN", Modes: transactionModes("", stmt.GetOptions())}, nil
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return &plan.Begin{Tag: "START TRANSACTION", Modes: transactionModes("", stmt.GetOptions())}, nil
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return &plan.End{Commit: stmt.GetKind() == pg.TransactionStmtKind_TRANS_STMT_COMMIT}, refuse(feature{"AND CHAIN", stmt.GetChain()})
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return &plan.Savepoint{Action: plan.SetSavepoint, Name: stmt.GetSavepointName()}, nil
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		return &plan.Savepoint{Action: plan.ReleaseSavepoint, Name: stmt.GetSavepointName()}, nil
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return &plan.Savepoint{Action: plan.RollbackToSavepoint, Name: stmt.GetSavepointName()}, nil
	default:
		return nil, sqlerr.Unsupported("prepared transactions are not supported")
	}
}
