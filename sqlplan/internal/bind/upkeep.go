package bind

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

const (
	// optimizeMark is an option that no statement can spell.
	optimizeMark = "\x00optimize"
	defaultAge   = 7 * 24 * time.Hour
)

// MarkOptimize has a statement bound as OPTIMIZE.
func MarkOptimize(stmt *pg.VacuumStmt) {
	stmt.Options = append([]*pg.Node{pg.MakeSimpleDefElemNode(optimizeMark, nil, 0)}, stmt.GetOptions()...)
}

func (b *binder) upkeepCommand(tree *pg.Node) (any, error) {
	switch node := tree.GetNode().(type) {
	case *pg.Node_VacuumStmt:
		return b.upkeep(node.VacuumStmt)
	case *pg.Node_ReindexStmt:
		return b.reindex(node.ReindexStmt)
	case *pg.Node_CallStmt:
		return b.procedure(node.CallStmt.GetFunccall())
	}
	return b.sessionCommand(tree)
}

// upkeepOptions holds each statement's options. Those that setUpkeepOption does not name tune machinery that is not here.
var upkeepOptions = map[string]string{
	"OPTIMIZE": "full verbose",
	"ANALYZE":  "verbose skip_locked buffer_usage_limit",
	"VACUUM": "full verbose dry_run older_than orphans_older_than analyze freeze disable_page_skipping skip_locked index_cleanup " +
		"process_main process_toast truncate parallel skip_database_stats only_database_stats buffer_usage_limit",
}

// upkeep binds OPTIMIZE, VACUUM and ANALYZE. The last has nothing to do, because queries sample their tables.
func (b *binder) upkeep(stmt *pg.VacuumStmt) (any, error) {
	command, options := &plan.Upkeep{Tag: "VACUUM", Vacuum: true, VersionAge: defaultAge, OrphanAge: -1}, stmt.GetOptions()
	if !stmt.GetIsVacuumcmd() {
		command.Tag = "ANALYZE"
	} else if len(options) > 0 && options[0].GetDefElem().GetDefname() == optimizeMark {
		command, options = &plan.Upkeep{Tag: "OPTIMIZE", Optimize: true}, options[1:]
	}
	analyzes := command.Tag == "ANALYZE"
	for _, item := range options {
		option := item.GetDefElem()
		if !slices.Contains(strings.Fields(upkeepOptions[command.Tag]), option.GetDefname()) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "unrecognized %s option %q", command.Tag, option.GetDefname()).At(option.GetLocation())
		} else if err := b.setUpkeepOption(command, &analyzes, option); err != nil {
			return nil, err
		}
	}
	if command.Optimize = command.Optimize || command.Full; command.OrphanAge < 0 {
		command.OrphanAge = max(command.VersionAge, defaultAge)
	}
	if command.DryRun && command.Full {
		return nil, sqlerr.Unsupported("VACUUM FULL cannot be a dry run")
	}
	for _, item := range stmt.GetRels() {
		table, columns := item.GetVacuumRelation().GetRelation(), stringsOf(item.GetVacuumRelation().GetVaCols())
		if command.Tables = append(command.Tables, nameOf(table)); len(columns) > 0 && !analyzes {
			return nil, sqlerr.Unsupported("ANALYZE option must be specified when a column list is provided")
		} else if len(columns) == 0 && command.Tag != "ANALYZE" {
			continue
		}
		relation, err := b.relation(table)
		if err == nil {
			_, err = columnsOf(relation.Definition, columns)
		}
		if err != nil {
			return nil, err
		}
	}
	if command.Tag == "ANALYZE" {
		return &plan.Set{Tag: command.Tag}, nil
	}
	return command, nil
}

func (b *binder) setUpkeepOption(command *plan.Upkeep, analyzes *bool, option *pg.DefElem) (err error) {
	switch option.GetDefname() {
	case "full":
		command.Full, err = booleanOption(option)
	case "verbose":
		command.Verbose, err = booleanOption(option)
	case "dry_run":
		command.DryRun, err = booleanOption(option)
	case "analyze":
		*analyzes, err = booleanOption(option)
	case "only_database_stats":
		var only bool
		only, err = booleanOption(option)
		command.Vacuum = !only
	case "older_than":
		command.VersionAge, err = b.age(option)
	case "orphans_older_than":
		command.OrphanAge, err = b.age(option)
	}
	return err
}

// age reads an interval. A bare number would mean seconds, where its writer may well have meant days.
func (b *binder) age(option *pg.DefElem) (time.Duration, error) {
	text, name := optionText(option.GetArg()), strings.ToUpper(option.GetDefname())
	if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); text == "" || err == nil && number != 0 && !math.IsInf(number, 0) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s requires an interval with a unit, such as '3 days'", name).At(option.GetLocation())
	}
	value, err := pgtypes.IntervalType.ParseLiteral(text, b.env)
	if err != nil {
		return 0, sqlerr.From(err).At(option.GetLocation())
	}
	span := value.Interval()
	micros := (float64(span.Months)*pgtypes.DaysPerMonth+float64(span.Days))*pgtypes.MicrosPerDay + float64(span.Micros)
	if micros < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot be negative", name).At(option.GetLocation())
	}
	return time.Duration(min(micros, math.MaxInt64/2000)) * time.Microsecond, nil
}

// reindex accepts CONCURRENTLY, since no build blocks a writer.
func (b *binder) reindex(stmt *pg.ReindexStmt) (*plan.Reindex, error) {
	for _, item := range stmt.GetParams() {
		if option := item.GetDefElem(); option.GetDefname() == "tablespace" {
			return nil, sqlerr.Unsupported("TABLESPACE is not supported")
		} else if option.GetDefname() != "verbose" && option.GetDefname() != "concurrently" {
			return nil, sqlerr.New(sqlerr.SyntaxError, "unrecognized REINDEX option %q", option.GetDefname()).At(option.GetLocation())
		}
	}
	command := &plan.Reindex{Name: nameOf(stmt.GetRelation()), IsTable: stmt.GetKind() == pg.ReindexObjectType_REINDEX_OBJECT_TABLE}
	if command.IsTable {
		_, err := b.target(stmt.GetRelation())
		return command, err
	}
	return command, refuse(feature{"REINDEX of a schema, a database or the system", stmt.GetRelation() == nil})
}

// procedures holds the least and the most arguments of each, and how it is called.
var procedures = map[plan.Procedure]struct {
	least, most int
	usage       string
}{
	plan.CreateTag: {2, 3, "table, tag [, version or tag]"}, plan.MoveTag: {2, 3, "table, tag [, version or tag]"},
	plan.DropTag: {2, 2, "table, tag"}, plan.Restore: {2, 2, "table, version or tag"},
}

func (b *binder) procedure(call *pg.FuncCall) (*plan.Call, error) {
	schema, name := splitName(call.GetFuncname())
	command := &plan.Call{Procedure: plan.Procedure(name)}
	missing := sqlerr.New(sqlerr.UndefinedFunction, "procedure %s with %d arguments does not exist", name, len(call.GetArgs())).At(call.GetLocation())
	if shape, exists := procedures[command.Procedure]; !exists || schema != "" && schema != "pg_catalog" {
		return nil, missing
	} else if len(call.GetArgs()) < shape.least || len(call.GetArgs()) > shape.most {
		return nil, missing.WithHint("Write CALL %s(%s).", name, shape.usage)
	}
	s := b.bareScope("CALL arguments")
	for _, tree := range call.GetArgs() {
		if tree.GetNamedArgExpr() != nil {
			return nil, sqlerr.Unsupported("named arguments of a procedure are not supported")
		}
		arg, err := s.argumentOf("CALL", tree, pgtypes.Text)
		if err != nil {
			return nil, err
		}
		command.Args = append(command.Args, arg)
	}
	return command, refuse(feature{"a subquery in a CALL argument", b.plan.Subqueries != nil})
}
